# The tuned lens: trained once for each model, on the user's text, and read on every task.


if "tuned_lens" in OPTIONAL:

    rule tuned_lens_fit:
        input:
            model=DOWNLOADED,
        output:
            translators=stored(layout.TUNED_TRANSLATORS),
            fit=stored(layout.TUNED_FIT),
        log:
            log_file("tuned_lens_fit/{model}"),
        benchmark:
            timing_file("tuned_lens_fit/{model}")
        conda:
            MODEL_ENV
        threads: TORCH_THREADS
        resources:
            **tuned_lens_resources(),
        params:
            **job("tuned_lens_fit", tuned_lens_settings()),
        shell:
            RUN_SCRIPT

    rule tuned_lens:
        input:
            examples=EXAMPLES,
            reasoning=own_reasoning,
            model=DOWNLOADED,
            hidden=HIDDEN,
            output=TRAJECTORIES["output"],
            translators=rules.tuned_lens_fit.output.translators,
        output:
            tuned_lens=OPTIONAL["tuned_lens"],
        log:
            log_file("tuned_lens/{model}/{task}"),
        benchmark:
            timing_file("tuned_lens/{model}/{task}")
        conda:
            MODEL_ENV
        threads: TORCH_THREADS
        resources:
            **model_resources(),
        params:
            **stage_job("tuned_lens"),
        shell:
            RUN_SCRIPT

    rule tuned_lens_kl:
        input:
            fits=expand(rules.tuned_lens_fit.output.fit, model=MODELS),
        output:
            **table("tuned_lens_kl"),
        log:
            log_file("tuned_lens_kl"),
        benchmark:
            timing_file("tuned_lens_kl")
        localrule: True
        conda:
            ANALYSIS_ENV
        params:
            **stage_job("tuned_lens_kl"),
        shell:
            RUN_SCRIPT
