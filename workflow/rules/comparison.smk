# Models beside each other, and this run beside the paper.


include: "../functions/comparison.smk"


rule model_comparison:
    input:
        statistics=STATISTICS,
        outcomes="results/outcomes.parquet",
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
        "results/logs/model_comparison.log",
    benchmark:
        "results/timings/model_comparison.tsv"
    conda:
        ANALYSIS_ENV
    params:
        **job("model_comparison", run_settings() | BOOTSTRAP | {"described": described_models()}),
    shell:
        RUN_SCRIPT


rule comparison_figures:
    input:
        comparison=rules.model_comparison.output.model_comparison_parquet,
        differences=rules.model_comparison.output.base_differences_parquet,
        correlations=rules.model_comparison.output.model_correlations_parquet,
        fits=rules.model_comparison.output.no_brewing_scaling_parquet,
        outcomes="results/outcomes.parquet",
    output:
        **possible_figures(),
    log:
        "results/logs/comparison_figures.log",
    benchmark:
        "results/timings/comparison_figures.tsv"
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
        "results/logs/against_paper.log",
    benchmark:
        "results/timings/against_paper.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job(
            "against_paper",
            {
                "published": content_digest([ROOT / "resources" / "published_values.csv"]),
                "described": described_models(),
                "compared": list(COMPARED),
                "extra_models": [
                    [model["name"], shown_id(model)]
                    for model in config["cruxeval"]["extra_models"]
                ],
                "families": FAMILIES,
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
        "results/logs/paper_figure/{model}.log",
    benchmark:
        "results/timings/paper_figure/{model}.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("figures"),
    shell:
        RUN_SCRIPT
