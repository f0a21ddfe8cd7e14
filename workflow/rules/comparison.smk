# Models beside each other, and this run beside the paper.


include: "../functions/comparison.smk"


rule model_comparison:
    input:
        **trajectories_of(MODELS),
        statistics=STATISTICS,
        outcomes=OUTCOMES,
    output:
        **table("models", ACROSS, "The models", paper=["Table 1", "Table 60"]),
        **table(
            "model_comparison",
            ACROSS,
            "Models by task",
            paper=[f"Table {number}" for number in (13, 53, 55, 56, 57, 58)],
        ),
        **table("base_differences", ACROSS, "Model minus base", paper=["Table 54"]),
        **table("model_correlations", ACROSS, "Correlations", paper=["Table 53"]),
        **table("no_brewing_scaling", ACROSS, "Power law of no brewing"),
    log:
        log_file("model_comparison"),
    benchmark:
        timing_file("model_comparison")
    conda:
        ANALYSIS_ENV
    params:
        **job(
            "model_comparison",
            run_settings("outcomes", "statistics") | {"described": RESOLVED["described"]},
        ),
    shell:
        RUN_SCRIPT


rule comparison_figures:
    input:
        comparison=rules.model_comparison.output.model_comparison_parquet,
        differences=rules.model_comparison.output.base_differences_parquet,
        correlations=rules.model_comparison.output.model_correlations_parquet,
        fits=rules.model_comparison.output.no_brewing_scaling_parquet,
        outcomes=OUTCOMES,
    output:
        **possible_figures(),
    log:
        log_file("comparison_figures"),
    benchmark:
        timing_file("comparison_figures")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT


COMPARED = delivered_tables(
    "model_comparison",
    "skipping_rescue",
    "reinjection_rescue",
    "patching_flips",
    "patching_jump",
    "detection_auc",
    "detection_lenses",
    "cruxeval_accuracy",
)


rule against_paper:
    input:
        **COMPARED,
        statistics=STATISTICS,
    output:
        **table("against_paper", AGAINST, "Models that the paper covers"),
        **table("published_context", AGAINST, "Other models, with published context"),
    log:
        log_file("against_paper"),
    benchmark:
        timing_file("against_paper")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job(
            "against_paper",
            {
                "published": content_digest([ROOT / "resources" / "published_values.csv"]),
                "described": RESOLVED["described"],
                "compared": list(COMPARED),
                "extra_models": RESOLVED["extra_models"],
                "families": RESOLVED["families"],
                "tasks": TASKS,
            },
        ),
    shell:
        RUN_SCRIPT


rule paper_figure:
    input:
        own=rules.against_paper.output.against_paper_parquet,
        context=rules.against_paper.output.published_context_parquet,
    output:
        **figure("{model}/beside_published", AGAINST, "Beside the published values"),
    log:
        log_file("paper_figure/{model}"),
    benchmark:
        timing_file("paper_figure/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT
