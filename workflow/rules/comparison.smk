# Models beside each other, and this run beside the paper.

from brewlens.stages.against_paper import compared


rule model_comparison:
    input:
        **trajectories_of(MODELS),
        statistics=STATISTICS,
        outcomes=OUTCOMES,
    output:
        **table("models"),
        **table("model_comparison"),
        **table("base_differences"),
        **table("model_correlations"),
        **table("no_brewing_scaling"),
    log:
        log_file("model_comparison"),
    benchmark:
        timing_file("model_comparison")
    conda:
        ANALYSIS_ENV
    params:
        **stage_job("model_comparison"),
    shell:
        RUN_SCRIPT


rule comparison_figures:
    input:
        comparison=rules.model_comparison.output.model_comparison_parquet,
        differences=rules.model_comparison.output.base_differences_parquet,
        correlations=rules.model_comparison.output.model_correlations_parquet,
        fits=rules.model_comparison.output.no_brewing_scaling_parquet,
        outcomes=LABELLED,
    output:
        **figure("brewing_by_model"),
        **figure("outcomes_by_model"),
        **figure("onset_and_resolution"),
        **figure("resolved_against_base"),
        **figure("resolved_by_size"),
        **figure("outcomes_by_size"),
        **figure("no_brewing_by_size"),
    log:
        log_file("comparison_figures"),
    benchmark:
        timing_file("comparison_figures")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT


rule against_paper:
    input:
        tables=stored_tables(*compared(RESOLVED)),
        statistics=STATISTICS,
    output:
        **table("against_paper"),
        **table("published_context"),
    log:
        log_file("against_paper"),
    benchmark:
        timing_file("against_paper")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **stage_job(
            "against_paper",
            more={"published": content_digest([ROOT / "resources" / "published_values.csv"])},
        ),
    shell:
        RUN_SCRIPT


rule paper_figure:
    input:
        own=rules.against_paper.output.against_paper_parquet,
        context=rules.against_paper.output.published_context_parquet,
        outcomes=LABELLED,
    output:
        **figure("beside_published"),
    log:
        log_file("paper_figure/{model}"),
    benchmark:
        timing_file("paper_figure/{model}")
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **figure_job(),
    shell:
        RUN_SCRIPT
