# The model's passes: hidden states, its own output, the logit lens and CSD.


rule capture:
    input:
        examples=EXAMPLES,
        model=DOWNLOADED,
    output:
        hidden=HIDDEN,
        output=TRAJECTORIES["output"],
        logit_lens=TRAJECTORIES["logit_lens"],
    log:
        "results/logs/capture/{model}/{task}.log",
    benchmark:
        "results/timings/capture/{model}/{task}.tsv"
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(),
    params:
        **job("capture", lambda wildcards: {"model": model_settings(wildcards)}),
    shell:
        RUN_SCRIPT


rule decode:
    input:
        **({"folds": FOLDS} if config["csd"]["scored_only"] else {}),
        examples=EXAMPLES,
        model=DOWNLOADED,
        hidden=HIDDEN,
        output=TRAJECTORIES["output"],
    output:
        decoded="results/lenses/{model}/{task}/decoded.parquet",
    log:
        "results/logs/decode/{model}/{task}.log",
    benchmark:
        "results/timings/decode/{model}/{task}.tsv"
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(),
    params:
        **job(
            "decode",
            lambda wildcards: {
                "model": model_settings(wildcards),
                "target": config["csd"]["target"],
                "scored_only": config["csd"]["scored_only"],
            },
        ),
    shell:
        RUN_SCRIPT


rule csd:
    input:
        decoded=rules.decode.output.decoded,
    output:
        csd=TRAJECTORIES["csd"],
    log:
        "results/logs/csd/{model}/{task}.log",
    benchmark:
        "results/timings/csd/{model}/{task}.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("csd", {"residual_class": config["csd"]["residual_class"]}),
    shell:
        RUN_SCRIPT
