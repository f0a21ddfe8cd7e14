# Examples: CUE-Bench, users' generators and users' files, and statistics about them.


rule cue_bench:
    output:
        examples=EXAMPLES,
    log:
        log_file("cue_bench/{task}"),
    benchmark:
        timing_file("cue_bench/{task}")
    wildcard_constraints:
        task=one_of(config["tasks"]),
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("cue_bench", config["benchmark"]),
    shell:
        RUN_SCRIPT


rule dataset:
    output:
        examples=EXAMPLES,
    log:
        log_file("dataset/{task}"),
    benchmark:
        timing_file("dataset/{task}")
    wildcard_constraints:
        task=one_of(DATASETS),
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("dataset", lambda wildcards: untitled(DATASETS[wildcards.task])),
    shell:
        RUN_SCRIPT


rule generator:
    output:
        examples=EXAMPLES,
    log:
        log_file("generator/{task}"),
    benchmark:
        timing_file("generator/{task}")
    wildcard_constraints:
        task=one_of(GENERATORS),
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("generator", lambda wildcards: untitled(GENERATORS[wildcards.task])),
    shell:
        RUN_SCRIPT


rule titles:
    output:
        titles=stored(layout.TITLES),
    log:
        log_file("titles"),
    benchmark:
        timing_file("titles")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("titles", own_titles()),
    shell:
        RUN_SCRIPT


rule benchmark_statistics:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        folds=expand(FOLDS, task=TASKS),
        titles=TITLES,
    output:
        **table("benchmark_summary"),
        **table("benchmark_configs"),
        **table("answer_distribution"),
        **table("answer_association"),
    log:
        log_file("benchmark_statistics"),
    benchmark:
        timing_file("benchmark_statistics")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("benchmark_statistics"),
    shell:
        RUN_SCRIPT


rule benchmark_figure:
    input:
        distribution=rules.benchmark_statistics.output.answer_distribution_parquet,
        summary=rules.benchmark_statistics.output.benchmark_summary_parquet,
    output:
        **figure("answer_heatmap"),
    log:
        log_file("benchmark_figure"),
    benchmark:
        timing_file("benchmark_figure")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT
