# Circuits, for the models that the config names: each model's search, and its tables and figure.

CIRCUIT_MODELS = RESOLVED["circuits"]["models"]
CIRCUIT_FILES = outputs_of("circuits")


rule circuits:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        counterfactuals=expand(COUNTERFACTUALS, task=TASKS),
        pairs=HANDOVER_FILES["pairs"],
        model=DOWNLOADED,
    output:
        **CIRCUIT_FILES,
    log:
        log_file("circuits/{model}"),
    benchmark:
        timing_file("circuits/{model}")
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(benchmarked=False),
    params:
        **stage_job("circuits"),
    shell:
        RUN_SCRIPT


if applies("circuit_tables"):

    rule circuit_tables:
        input:
            **{name: expand(path, model=CIRCUIT_MODELS) for name, path in CIRCUIT_FILES.items()},
        output:
            **table("circuit_findings"),
            **table("circuit_edges"),
            **table("circuit_faithfulness"),
        log:
            log_file("circuit_tables"),
        benchmark:
            timing_file("circuit_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("circuit_tables"),
        shell:
            RUN_SCRIPT

    rule circuits_figure:
        input:
            examples=expand(EXAMPLES, task=TASKS),
            titles=TITLES,
            tables=stored_tables("circuit_findings", "circuit_edges", "circuit_faithfulness"),
        output:
            **figure("circuits"),
        log:
            log_file("circuits_figure/{model}"),
        benchmark:
            timing_file("circuits_figure/{model}")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT
