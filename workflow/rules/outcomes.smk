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
        **job("label_outcomes", config["outcomes"]),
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
        **job("outcomes", run_settings("outcomes")),
    shell:
        RUN_SCRIPT


DELIVERED.append(rules.outcomes.output.outcomes)


rule outcome_statistics:
    input:
        **trajectories_of(MODELS),
        folds=expand(FOLDS, task=TASKS),
    output:
        **table(
            "outcome_shares",
            "3 Outcomes",
            "Outcome shares",
            paper=["Table 8", "Table 11", "Table 12"],
        ),
        **table(
            "onsets",
            "3 Outcomes",
            "Onsets and brewing duration",
            paper=["Table 6", "Table 9", "Table 14"],
        ),
        **table("stable_onsets", "3 Outcomes", "Stable onsets and signed gaps"),
        **table("fjc_null", "3 Outcomes", "Correct without an FJC", paper=["Table 10", "Table 15"]),
        **table("outcomes_by_overlap", "3 Outcomes", "Seen and unseen programs"),
        **table(
            "difficulty",
            "4 Difficulty",
            "Outcomes by level",
            paper=[f"Table {number}" for number in range(34, 52)],
        ),
        **table("difficulty_ranges", "4 Difficulty", "Ranges over levels", paper=["Table 52"]),
        statistics=STATISTICS,
    log:
        log_file("outcome_statistics"),
    benchmark:
        timing_file("outcome_statistics")
    conda:
        ANALYSIS_ENV
    params:
        **job("outcome_statistics", run_settings("outcomes", "statistics")),
    shell:
        RUN_SCRIPT


rule outcome_checks:
    input:
        **trajectories_of(MODELS),
        decoded=everywhere(rules.decode.output.decoded),
        outcomes=rules.outcomes.output.outcomes,
    output:
        **table("threshold_sweeps", "3 Outcomes", "Threshold sweeps"),
        **table("threshold_spreads", "3 Outcomes", "Spread under thresholds", paper=["Table 7"]),
        **table(
            "unexpected_by_difficulty",
            "3 Outcomes",
            "Correct without an FJC, by difficulty",
            paper=["Table 16"],
        ),
        **table(
            "unexpected_by_literal",
            "3 Outcomes",
            "Correct without an FJC, by answer literal",
            paper=["Table 17"],
        ),
        **table(
            "unexpected_by_lenses",
            "3 Outcomes",
            "Correct without an FJC, by lens",
            paper=["Table 18"],
        ),
        **table("identity_check", "2 Lenses", "Identity check of CSD"),
    log:
        log_file("outcome_checks"),
    benchmark:
        timing_file("outcome_checks")
    conda:
        ANALYSIS_ENV
    params:
        **job("outcome_checks", run_settings("outcomes")),
    shell:
        RUN_SCRIPT


rule outcome_figures:
    input:
        **trajectories_of(["{model}"]),
        outcomes=rules.outcomes.output.outcomes,
        statistics=STATISTICS,
        titles=TITLES,
    output:
        **figure(
            "{model}/trajectories", "3 Outcomes", "A sample of each outcome", paper=["Figure 1"]
        ),
        **figure("{model}/outcome_flows", "3 Outcomes", "Outcomes by task", paper=["Figure 2"]),
        **figure("{model}/outcome_controls", "3 Outcomes", "Outcomes and onsets against the null"),
        **figure(
            "{model}/difficulty_scaling",
            "4 Difficulty",
            "Outcomes against difficulty",
            paper=["Figure 10"],
        ),
        **(
            figure(
                "{model}/loop_syntax", "4 Difficulty", "Loop against unrolled", paper=["Figure 11"]
            )
            if HAS_TWINS
            else {}
        ),
    log:
        log_file("outcome_figures/{model}"),
    benchmark:
        timing_file("outcome_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures", run_settings("outcomes")),
    shell:
        RUN_SCRIPT


rule threshold_figure:
    input:
        sweeps=rules.outcome_checks.output.threshold_sweeps_parquet,
        spreads=rules.outcome_checks.output.threshold_spreads_parquet,
    output:
        **figure("threshold_curves", "3 Outcomes", "Outcomes under other thresholds"),
    log:
        log_file("threshold_figure"),
    benchmark:
        timing_file("threshold_figure")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT
