# Detecting outcomes without the answer (§3.4 and Appendix G).

DETECTION = "6 Detection"


rule detection:
    input:
        **trajectories_of(MODELS),
    output:
        **table("detection_signals", DETECTION, "layer signals"),
        **table(
            "detection_features",
            DETECTION,
            "single features",
            paper=["Table 26", "Table 27", "Table 28"],
        ),
        **table("detection_auc", DETECTION, "detectors", paper=["Table 29", "Table 30", "Table 31"]),
        **table("detection_nulls", DETECTION, "permutation nulls of the detectors"),
        **table("detection_thresholds", DETECTION, "thresholds of the five-class rule"),
        **table("detection_rule", DETECTION, "five-class rule by outcome", paper=["Table 32"]),
        **table("detection_accuracy", DETECTION, "accuracy and majority", paper=["Table 32"]),
        **table("detection_lenses", DETECTION, "leave one lens out", paper=["Table 33"]),
        scores=stored(layout.DETECTION),
    log:
        log_file("detection"),
    benchmark:
        timing_file("detection")
    conda:
        ANALYSIS_ENV
    params:
        **job("detection", run_settings("outcomes", "statistics")),
    shell:
        RUN_SCRIPT


rule detection_model_figures:
    input:
        outcomes=OUTCOMES,
        signals=rules.detection.output.detection_signals_parquet,
        auc=rules.detection.output.detection_auc_parquet,
    output:
        **figure("{model}/layer_signals", DETECTION, "layer signals by outcome"),
        **figure(
            "{model}/overprocessing_detection",
            DETECTION,
            "detecting Overprocessed",
            paper=["Figure 9"],
        ),
    log:
        log_file("detection_model_figures/{model}"),
    benchmark:
        timing_file("detection_model_figures/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT


rule detection_figures:
    input:
        outcomes=OUTCOMES,
        auc=rules.detection.output.detection_auc_parquet,
        accuracy=rules.detection.output.detection_accuracy_parquet,
        lenses=rules.detection.output.detection_lenses_parquet,
    output:
        **figure("discriminants", DETECTION, "discriminants and their nulls"),
        **figure("blind_accuracy", DETECTION, "accuracy without the answer", paper=["Figure 9"]),
        **figure("leave_one_lens_out", DETECTION, "leave one lens out"),
    log:
        log_file("detection_figures"),
    benchmark:
        timing_file("detection_figures")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT
