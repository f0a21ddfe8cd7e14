# After an upgrade of brewlens: keep the models' passes, so that only what follows them reruns.


rule upgrade:
    input:
        examples=expand(EXAMPLES, task=TASKS),
        folds=expand(FOLDS, task=TASKS),
        models=expand(DOWNLOADED, model=MODELS),
    output:
        kept=stored(layout.UPGRADE),
    log:
        log_file("upgrade"),
    benchmark:
        timing_file("upgrade")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("upgrade", pass_hashes),
    shell:
        RUN_SCRIPT
