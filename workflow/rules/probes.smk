"""Folds, probes, their baselines, and accuracy by layer."""

FOLDS = "results/folds/{task}.parquet"
PROBE_FITS = "results/lenses/{model}/{task}/probe_fits.parquet"


rule folds:
    localrule: True
    input:
        examples=EXAMPLES,
    output:
        folds=FOLDS,
    log:
        "results/logs/folds/{task}.log",
    benchmark:
        "results/timings/folds/{task}.tsv"
    # Too few samples should stop a run before the model starts.
    priority: 10
    conda:
        ANALYSIS_ENV
    params:
        **job("folds", config["evaluation"]),
    shell:
        RUN_SCRIPT


rule probes:
    input:
        examples=EXAMPLES,
        folds=FOLDS,
        hidden=HIDDEN,
    output:
        probe=TRAJECTORIES["probe"],
        weights="results/lenses/{model}/{task}/probe_weights.parquet",
        fits=PROBE_FITS,
    log:
        "results/logs/probes/{model}/{task}.log",
    benchmark:
        "results/timings/probes/{model}/{task}.tsv"
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **states_resources(),
    params:
        **job("probes", config["probe"] | {"seed": config["evaluation"]["seed"]}),
    shell:
        RUN_SCRIPT
