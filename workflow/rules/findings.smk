# What the run shows, what it does not and what it cannot tell, and its read-outs.


rule findings:
    input:
        **trajectories_of(MODELS),
        **{name: expand(path, model=CAUSAL_MODELS) for name, path in INTERVENTIONS.items()},
        reasoning=EVERY_REASONING,
        folds=expand(FOLDS, task=TASKS),
        baselines=stored(layout.BASELINES),
        decoded=everywhere(stored(layout.DECODED)),
        # For what each experiment covered or skipped.
        coverage=expand(PER_TASK["patching"], model=CAUSAL_MODELS + REWRITE_MODELS, task=TASKS),
        ablation=expand(PER_TASK["ablation"], model=REWRITE_MODELS, task=TASKS),
        pairs=expand(HANDOVER_FILES["pairs"], model=HANDOVER_MODELS),
        transplant=expand(stored(layout.TRANSPLANT), model=CAUSAL_MODELS if HAS_TWINS else []),
    output:
        **table("findings"),
        **table("lens_onsets"),
        **table("lens_bands"),
    log:
        log_file("findings"),
    benchmark:
        timing_file("findings")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("findings"),
    shell:
        RUN_SCRIPT


rule readouts:
    input:
        **trajectories_of(MODELS),
    output:
        **table("readouts"),
    log:
        log_file("readouts"),
    benchmark:
        timing_file("readouts")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("readouts"),
    shell:
        RUN_SCRIPT
