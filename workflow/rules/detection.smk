# Detecting outcomes without the answer (§3.4 and Appendix G).


rule detection:
    input:
        **trajectories_of(MODELS),
    output:
        **table("detection_signals"),
        **table("detection_features"),
        **table("detection_auc"),
        **table("detection_nulls"),
        **table("detection_thresholds"),
        **table("detection_rule"),
        **table("detection_accuracy"),
        **table("detection_lenses"),
        scores=stored(layout.DETECTION),
    log:
        log_file("detection"),
    benchmark:
        timing_file("detection")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("detection"),
    shell:
        RUN_SCRIPT


rule detection_model_figures:
    input:
        outcomes=LABELLED,
        signals=rules.detection.output.detection_signals_parquet,
        auc=rules.detection.output.detection_auc_parquet,
    output:
        **figure("layer_signals"),
        **figure("overprocessing_detection"),
    log:
        log_file("detection_model_figures/{model}"),
    benchmark:
        timing_file("detection_model_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT


rule detection_figures:
    input:
        outcomes=LABELLED,
        auc=rules.detection.output.detection_auc_parquet,
        accuracy=rules.detection.output.detection_accuracy_parquet,
        lenses=rules.detection.output.detection_lenses_parquet,
    output:
        **figure("discriminants"),
        **figure("blind_accuracy"),
        **figure("leave_one_lens_out"),
    log:
        log_file("detection_figures"),
    benchmark:
        timing_file("detection_figures")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT
