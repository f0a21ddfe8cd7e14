# Examples: CUE-Bench, users' generators and users' files, and statistics about them.


include: "../functions/data.smk"


rule cue_bench:
    output:
        examples=EXAMPLES,
    log:
        "results/logs/cue_bench/{task}.log",
    benchmark:
        "results/timings/cue_bench/{task}.tsv"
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
        "results/logs/dataset/{task}.log",
    benchmark:
        "results/timings/dataset/{task}.tsv"
    wildcard_constraints:
        task=one_of(DATASETS),
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("dataset", lambda wildcards: DATASETS[wildcards.task]),
    shell:
        RUN_SCRIPT


rule generator:
    output:
        examples=EXAMPLES,
    log:
        "results/logs/generator/{task}.log",
    benchmark:
        "results/timings/generator/{task}.tsv"
    wildcard_constraints:
        task=one_of(GENERATORS),
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("generator", lambda wildcards: GENERATORS[wildcards.task]),
    shell:
        RUN_SCRIPT


rule benchmark_statistics:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        folds=expand(FOLDS, task=TASKS),
    output:
        **table("benchmark_summary", "1 Benchmark", "Tasks, answer skew and repeated programs"),
        **table("benchmark_configs", "1 Benchmark", "Configurations"),
        **table("answer_distribution", "1 Benchmark", "Answer distributions"),
        **table("answer_association", "1 Benchmark", "Difficulty against answer"),
    log:
        "results/logs/benchmark_statistics.log",
    benchmark:
        "results/timings/benchmark_statistics.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("benchmark_statistics", {"tasks": TASKS}),
    shell:
        RUN_SCRIPT


rule benchmark_figure:
    input:
        distribution=rules.benchmark_statistics.output.answer_distribution_parquet,
        summary=rules.benchmark_statistics.output.benchmark_summary_parquet,
    output:
        **figure("answer_heatmap", "1 Benchmark", "Answer distributions", paper=["Figure 4"]),
    log:
        "results/logs/benchmark_figure.log",
    benchmark:
        "results/timings/benchmark_figure.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT
