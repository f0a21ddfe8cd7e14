# Variables: where the labels that a task declares are readable, and where each model uses them.

DECLARED = [entry["name"] for entry in RESOLVED["declared"]]
VARIABLE_FILES = outputs_of("variables")

if applies("variable_tables"):

    rule variable_rows:
        input:
            examples=EXAMPLES,
        output:
            rows=stored(layout.VARIABLE_ROWS),
        log:
            log_file("variable_rows/{task}"),
        benchmark:
            timing_file("variable_rows/{task}")
        wildcard_constraints:
            task=one_of(DECLARED),
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("variable_rows", more=variables_source),
        shell:
            RUN_SCRIPT

    rule variables:
        input:
            examples=EXAMPLES,
            rows=rules.variable_rows.output.rows,
            model=DOWNLOADED,
        output:
            **VARIABLE_FILES,
        log:
            log_file("variables/{model}/{task}"),
        benchmark:
            timing_file("variables/{model}/{task}")
        conda:
            MODEL_ENV
        threads: TORCH_THREADS
        resources:
            **model_resources(benchmarked=False),
        params:
            **stage_job("variables"),
        shell:
            RUN_SCRIPT

    rule variable_tables:
        input:
            **{
                name: expand(path, model=RESOLVED["variables"]["models"], task=DECLARED)
                for name, path in VARIABLE_FILES.items()
            },
        output:
            **table("variables"),
            **table("variable_findings"),
        log:
            log_file("variable_tables"),
        benchmark:
            timing_file("variable_tables")
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("variable_tables"),
        shell:
            RUN_SCRIPT

    rule variable_figure:
        input:
            examples=expand(EXAMPLES, task=DECLARED),
            titles=TITLES,
            tables=stored_tables("variables", "variable_findings"),
        output:
            **figure("variable_curves"),
        log:
            log_file("variable_figure/{model}"),
        benchmark:
            timing_file("variable_figure/{model}")
        conda:
            ANALYSIS_ENV
        params:
            **figure_job(),
        shell:
            RUN_SCRIPT
