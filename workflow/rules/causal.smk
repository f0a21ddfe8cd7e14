# Causal experiments (Appendix F), each with its sham arms.

from brewlens.causal.catalogue import INJECTIONS

CAUSAL_MODELS = RESOLVED["causal"]["models"]
REWRITE_MODELS = RESOLVED["causal"]["rewrite"]["models"]
# The rows of each experiment on one task, and those of each injection gathered over the tasks.
PER_TASK = outputs_of("intervene")
INTERVENTIONS = {each.name: stored(layout.TRIALS, experiment=each.name) for each in INJECTIONS}


rule intervene:
    input:
        **TRAJECTORIES,
        reasoning=own_reasoning,
        model=DOWNLOADED,
        hidden=HIDDEN,
        labels=LABELS,
    output:
        **PER_TASK,
    log:
        log_file("intervene/{model}/{task}"),
    benchmark:
        timing_file("intervene/{model}/{task}")
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(),
    params:
        **stage_job("intervene"),
    shell:
        RUN_SCRIPT


rule twins:
    input:
        loop=EXAMPLES.format(task="loop"),
        unrolled=EXAMPLES.format(task="loop_unrolled"),
        outputs=stored(layout.OUTPUT, task="loop_unrolled"),
        model=DOWNLOADED,
    output:
        gaps=stored(layout.TWIN_GAPS),
        transplant=stored(layout.TRANSPLANT),
    log:
        log_file("twins/{model}"),
    benchmark:
        timing_file("twins/{model}")
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(),
    params:
        **stage_job("twins"),
    shell:
        RUN_SCRIPT


rule sparsity:
    input:
        hidden=HIDDEN,
    output:
        sparsity=stored(layout.SPARSITY),
    log:
        log_file("sparsity/{model}/{task}"),
    benchmark:
        timing_file("sparsity/{model}/{task}")
    conda:
        ANALYSIS_ENV
    resources:
        **states_resources(),
    params:
        **stage_job("sparsity"),
    shell:
        RUN_SCRIPT


rule interventions:
    input:
        **{name: expand(PER_TASK[name], task=TASKS, allow_missing=True) for name in INTERVENTIONS},
    output:
        **INTERVENTIONS,
    log:
        log_file("interventions/{model}"),
    benchmark:
        timing_file("interventions/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("interventions"),
    shell:
        RUN_SCRIPT


if applies("intervention_tables"):

    rule intervention_tables:
        input:
            **{name: expand(path, model=CAUSAL_MODELS) for name, path in INTERVENTIONS.items()},
            skipped=expand(PER_TASK["patching"], model=CAUSAL_MODELS, task=TASKS),
        output:
            **{key: path for each in INJECTIONS for key, path in table(each.table).items()},
            **table("patching_jump"),
        log:
            log_file("intervention_tables"),
        benchmark:
            timing_file("intervention_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("intervention_tables"),
        shell:
            RUN_SCRIPT

    rule sparsity_tables:
        input:
            examples=expand(EXAMPLES, task=TASKS),
            labels=expand(LABELS, model=CAUSAL_MODELS, task=TASKS),
            sparsity=expand(rules.sparsity.output.sparsity, model=CAUSAL_MODELS, task=TASKS),
        output:
            **table("sparsity_by_layer"),
            **table("sparsity_summary"),
        log:
            log_file("sparsity_tables"),
        benchmark:
            timing_file("sparsity_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("sparsity_tables"),
        shell:
            RUN_SCRIPT

    rule causal_figures:
        input:
            outcomes=LABELLED,
            interventions=stored_tables("patching_flips", "skipping_rescue", "reinjection_rescue"),
            sparsity=stored_tables("sparsity_by_layer", "sparsity_summary"),
            twins=stored_tables("twin_by_layer", "twin_transplant") if HAS_TWINS else [],
        output:
            **figure("interventions"),
            **figure("sparsity"),
            **figure("twins"),
        log:
            log_file("causal_figures/{model}"),
        benchmark:
            timing_file("causal_figures/{model}")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT


if applies("twin_tables"):

    rule twin_tables:
        input:
            gaps=expand(rules.twins.output.gaps, model=CAUSAL_MODELS),
            transplant=expand(rules.twins.output.transplant, model=CAUSAL_MODELS),
        output:
            **table("twin_summary"),
            **table("twin_by_layer"),
            **table("twin_transplant"),
            **table("twin_flips"),
        log:
            log_file("twin_tables"),
        benchmark:
            timing_file("twin_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("twin_tables"),
        shell:
            RUN_SCRIPT


if applies("rewrite_tables"):

    rule rewrite_tables:
        input:
            examples=expand(EXAMPLES, task=TASKS),
            labels=expand(LABELS, model=REWRITE_MODELS, task=TASKS),
            rewrite=expand(PER_TASK["rewrite"], model=REWRITE_MODELS, task=TASKS),
            ablation=expand(PER_TASK["ablation"], model=REWRITE_MODELS, task=TASKS),
            skipped=expand(PER_TASK["patching"], model=REWRITE_MODELS, task=TASKS),
        output:
            **table("rewrite_summary"),
            **table("rewrite_by_layer"),
            **table("rewrite_ablation"),
            **table("rewrite_families"),
        log:
            log_file("rewrite_tables"),
        benchmark:
            timing_file("rewrite_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("rewrite_tables"),
        shell:
            RUN_SCRIPT

    rule rewrite_figure:
        input:
            outcomes=LABELLED,
            rewrite=stored_tables("rewrite_by_layer", "rewrite_ablation"),
        output:
            **figure("rewrite"),
        log:
            log_file("rewrite_figure/{model}"),
        benchmark:
            timing_file("rewrite_figure/{model}")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT

    rule rewrite_culprits:
        input:
            outcomes=LABELLED,
            summary=stored_tables("rewrite_summary"),
        output:
            **figure("rewrite_culprits"),
        log:
            log_file("rewrite_culprits"),
        benchmark:
            timing_file("rewrite_culprits")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT
