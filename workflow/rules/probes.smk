# Folds, probes, their baselines, and accuracy by layer.

PROBE_FITS = stored(layout.PROBE_FITS)


rule folds:
    input:
        examples=EXAMPLES,
    output:
        folds=FOLDS,
    log:
        log_file("folds/{task}"),
    benchmark:
        timing_file("folds/{task}")
    # Too few samples should stop a run before the model starts.
    priority: 10
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("folds"),
    shell:
        RUN_SCRIPT


rule probes:
    input:
        examples=EXAMPLES,
        folds=FOLDS,
        hidden=HIDDEN,
    output:
        probe=TRAJECTORIES["probe"],
        weights=stored(layout.PROBE_WEIGHTS),
        fits=PROBE_FITS,
    log:
        log_file("probes/{model}/{task}"),
    benchmark:
        timing_file("probes/{model}/{task}")
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **probe_resources(config["probe"]["solver"]),
    params:
        **stage_job("probes", script="fit"),
    shell:
        RUN_SCRIPT


rule baselines:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        folds=expand(FOLDS, task=TASKS),
    output:
        baselines=stored(layout.BASELINES),
    log:
        log_file("baselines/all"),
    benchmark:
        timing_file("baselines/all")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("baselines"),
    shell:
        RUN_SCRIPT


rule probe_tables:
    input:
        **trajectories_of(MODELS),
        folds=expand(FOLDS, task=TASKS),
        fits=everywhere(PROBE_FITS),
        labels=everywhere(LABELS),
        baselines=rules.baselines.output.baselines,
    output:
        **table("lens_accuracy"),
        **table("probe_summary"),
        **table("probe_controls"),
        **table("probe_convergence"),
    log:
        log_file("probe_tables/all"),
    benchmark:
        timing_file("probe_tables/all")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("probe_tables"),
    shell:
        RUN_SCRIPT


rule probe_figures:
    input:
        accuracy=rules.probe_tables.output.lens_accuracy_parquet,
        summary=rules.probe_tables.output.probe_summary_parquet,
        nulls=stored_tables("lens_bands", "lens_onsets"),
        examples=expand(EXAMPLES, task=TASKS),
        titles=TITLES,
    output:
        **figure("lens_accuracy"),
        **figure("probe_reliability"),
    log:
        log_file("probe_figures/{model}"),
    benchmark:
        timing_file("probe_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT


SGD_TASK = RESOLVED["convergence"]["task"]


rule probe_training:
    input:
        examples=EXAMPLES,
        folds=FOLDS,
        hidden=HIDDEN,
    output:
        curves=stored(layout.PROBE_TRAINING),
    log:
        log_file("probe_training/{model}/{task}"),
    benchmark:
        timing_file("probe_training/{model}/{task}")
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **probe_resources(benchmarked=False),
    params:
        **stage_job("probe_training", script="fit"),
    shell:
        RUN_SCRIPT


rule probe_training_figures:
    input:
        curves=expand(rules.probe_training.output.curves, task=SGD_TASK, allow_missing=True),
        examples=EXAMPLES.format(task=SGD_TASK),
        titles=TITLES,
    output:
        **figure("probe_training"),
        **figure("probe_training_heatmap"),
    log:
        log_file("probe_training_figures/{model}"),
    benchmark:
        timing_file("probe_training_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT
