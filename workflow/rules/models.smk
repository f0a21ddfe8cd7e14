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
        log_file("capture/{model}/{task}"),
    benchmark:
        timing_file("capture/{model}/{task}")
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
        decoded=stored(layout.DECODED),
    log:
        log_file("decode/{model}/{task}"),
    benchmark:
        timing_file("decode/{model}/{task}")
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
        log_file("csd/{model}/{task}"),
    benchmark:
        timing_file("csd/{model}/{task}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("csd", {"residual_class": config["csd"]["residual_class"]}),
    shell:
        RUN_SCRIPT
