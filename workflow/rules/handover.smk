# Counterfactual pairs: the twins, each model's pass over them, and its tables and figure.

HANDOVER_MODELS = RESOLVED["counterfactuals"]["models"]
COUNTERFACTUALS = stored(layout.COUNTERFACTUALS)
HANDOVER_FILES = outputs_of("handover")


rule counterfactuals:
    input:
        examples=EXAMPLES,
    output:
        pairs=COUNTERFACTUALS,
    log:
        log_file("counterfactuals/{task}"),
    benchmark:
        timing_file("counterfactuals/{task}")
    priority: 5
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("counterfactuals"),
    shell:
        RUN_SCRIPT


rule handover:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        counterfactuals=expand(COUNTERFACTUALS, task=TASKS),
        outputs=expand(stored(layout.OUTPUT), task=TASKS, allow_missing=True),
        model=DOWNLOADED,
    output:
        **HANDOVER_FILES,
    log:
        log_file("handover/{model}"),
    benchmark:
        timing_file("handover/{model}")
    # One long job for all tasks: started last, it would leave the other cores idle.
    priority: 5
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(benchmarked=False),
    params:
        **stage_job("handover"),
    shell:
        RUN_SCRIPT


if applies("handover_tables"):

    rule handover_tables:
        input:
            **{name: expand(path, model=HANDOVER_MODELS) for name, path in HANDOVER_FILES.items()},
            examples=expand(EXAMPLES, task=TASKS),
            counterfactuals=expand(COUNTERFACTUALS, task=TASKS),
            folds=expand(FOLDS, task=TASKS),
            weights=expand(stored(layout.PROBE_WEIGHTS), model=HANDOVER_MODELS, task=TASKS),
            labels=expand(LABELS, model=HANDOVER_MODELS, task=TASKS),
        output:
            **table("handover_summary"),
            **table("handover_samples"),
            **table("handover_map"),
            **table("handover_heads"),
        log:
            log_file("handover_tables"),
        benchmark:
            timing_file("handover_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("handover_tables"),
        shell:
            RUN_SCRIPT

    rule handover_figure:
        input:
            examples=expand(EXAMPLES, task=TASKS),
            titles=TITLES,
            tables=stored_tables(
                "handover_summary", "handover_samples", "handover_map", "handover_heads"
            ),
        output:
            **figure("handover"),
        log:
            log_file("handover_figure/{model}"),
        benchmark:
            timing_file("handover_figure/{model}")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT
