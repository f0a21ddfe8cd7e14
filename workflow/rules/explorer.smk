# One offline page for browsing single samples.

from brewlens.stages.presenting.explorer import PageSettings


rule explorer:
    input:
        **trajectories_of(MODELS),
        reasoning=EVERY_REASONING,
        outcomes=LABELLED,
        interventions=[
            path.format(model=m) for m in CAUSAL_MODELS for path in INTERVENTIONS.values()
        ],
        counterfactuals=expand(COUNTERFACTUALS, task=TASKS if HANDOVER_MODELS else []),
        handover=expand([HANDOVER_FILES["pairs"], HANDOVER_FILES["map"]], model=HANDOVER_MODELS),
        thresholds=stored_tables("detection_thresholds"),
        titles=TITLES,
    output:
        page=deliver(stored(layout.EXPLORER), Section.SUMMARY, "Explorer of single samples"),
    log:
        log_file("explorer"),
    benchmark:
        timing_file("explorer")
    conda:
        ANALYSIS_ENV
    params:
        **job("explorer", sliced(RESOLVED, PageSettings)),
    shell:
        RUN_SCRIPT
