# The model's passes: any reasoning, hidden states, its own output, the logit lens and CSD.


if REASONING_TASKS:

    rule reason:
        input:
            examples=EXAMPLES,
            model=DOWNLOADED,
        output:
            reasoning=REASONING,
        log:
            log_file("reason/{model}/{task}"),
        benchmark:
            timing_file("reason/{model}/{task}")
        wildcard_constraints:
            task=one_of(REASONING_TASKS),
        conda:
            MODEL_ENV
        threads: TORCH_THREADS
        resources:
            **reasoning_resources(),
        params:
            **stage_job("reason"),
        shell:
            RUN_SCRIPT

    rule reasoning_table:
        input:
            examples=expand(EXAMPLES, task=REASONING_TASKS),
            reasoning=EVERY_REASONING,
        output:
            **table("reasoning"),
        log:
            log_file("reasoning_table"),
        benchmark:
            timing_file("reasoning_table")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("reasoning_table"),
        shell:
            RUN_SCRIPT


rule capture:
    input:
        examples=EXAMPLES,
        reasoning=own_reasoning,
        model=DOWNLOADED,
    output:
        hidden=HIDDEN,
        output=TRAJECTORIES["output"],
        logit_lens=TRAJECTORIES["logit_lens"],
    log:
        log_file("capture/{model}/{task}"),
    benchmark:
        timing_file("capture/{model}/{task}")
    # The hand-over waits for every task's capture.
    priority: 5
    conda:
        MODEL_ENV
    threads: TORCH_THREADS
    resources:
        **model_resources(),
    params:
        **stage_job("capture"),
    shell:
        RUN_SCRIPT


rule decode:
    input:
        **({"folds": FOLDS} if config["csd"]["scored_only"] else {}),
        examples=EXAMPLES,
        reasoning=own_reasoning,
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
        **stage_job("decode"),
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
        **stage_job("csd"),
    shell:
        RUN_SCRIPT
