# Onsets and outcomes, their intervals and nulls, and the tables and figures made from them.


rule label_outcomes:
    input:
        **TRAJECTORIES,
    output:
        labels=LABELS,
    log:
        log_file("label_outcomes/{model}/{task}"),
    benchmark:
        timing_file("label_outcomes/{model}/{task}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("label_outcomes"),
    shell:
        RUN_SCRIPT


rule outcomes:
    input:
        labels=everywhere(LABELS),
    output:
        outcomes=OUTCOMES,
    log:
        log_file("outcomes"),
    benchmark:
        timing_file("outcomes")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("outcomes"),
    shell:
        RUN_SCRIPT


DELIVERED.append(rules.outcomes.output.outcomes)


rule outcome_statistics:
    input:
        **trajectories_of(MODELS),
        folds=expand(FOLDS, task=TASKS),
    output:
        **table("outcome_shares"),
        **table("onsets"),
        **table("stable_onsets"),
        **table("fjc_null"),
        **table("outcomes_by_overlap"),
        **table("difficulty"),
        **table("difficulty_ranges"),
        statistics=STATISTICS,
    log:
        log_file("outcome_statistics"),
    benchmark:
        timing_file("outcome_statistics")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("outcome_statistics"),
    shell:
        RUN_SCRIPT


rule outcome_checks:
    input:
        **trajectories_of(MODELS),
        decoded=everywhere(rules.decode.output.decoded),
        outcomes=rules.outcomes.output.outcomes,
    output:
        **table("threshold_sweeps"),
        **table("threshold_spreads"),
        **table("unexpected_by_difficulty"),
        **table("unexpected_by_literal"),
        **table("unexpected_by_lenses"),
        **table("identity_check"),
    log:
        log_file("outcome_checks"),
    benchmark:
        timing_file("outcome_checks")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("outcome_checks"),
    shell:
        RUN_SCRIPT


rule outcome_figures:
    input:
        **trajectories_of(["{model}"]),
        outcomes=LABELLED,
        statistics=STATISTICS,
        titles=TITLES,
    output:
        **figure("trajectories"),
        **figure("outcome_flows"),
        **figure("outcome_controls"),
        **figure("difficulty_scaling"),
        **figure("loop_syntax"),
    log:
        log_file("outcome_figures/{model}"),
    benchmark:
        timing_file("outcome_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT


rule threshold_figure:
    input:
        sweeps=rules.outcome_checks.output.threshold_sweeps_parquet,
        spreads=rules.outcome_checks.output.threshold_spreads_parquet,
        outcomes=LABELLED,
    output:
        **figure("threshold_curves"),
    log:
        log_file("threshold_figure"),
    benchmark:
        timing_file("threshold_figure")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT
