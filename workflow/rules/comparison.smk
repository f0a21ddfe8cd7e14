# Models beside each other, and this run beside the paper.

import hashlib

ACROSS, AGAINST = "7 Across models", "8 Against the paper"
# CUE-Bench's tasks: those generated here, and files that hold one under its own name.
FAMILIES = config["tasks"] + [
    entry["name"] for entry in config["datasets"] if entry["task"] == entry["name"]
]


def digest(*paths):
    """For params: a change to these files reruns the rule, and their location does not."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def shown_id(model):
    """A report gets passed on, so it names a model's folder without saying where that is."""
    path = Path(model["id"])
    return path.name if path.is_absolute() else model["id"]


def has_series():
    """Does some family have two sizes?"""
    sized = {(m["family"], m["size"]) for m in MODELS.values() if m["family"] and m["size"]}
    return len({family for family, _ in sized}) < len(sized)


def has_pair():
    return any(model["base"] for model in MODELS.values())


def possible_figures():
    found = {
        **figure("brewing_by_model", ACROSS, "FJC and brewing duration", paper=["Figure 3"]),
        **figure("outcomes_by_model", ACROSS, "Outcomes by model", paper=["Figure 7"]),
        **figure("onset_and_resolution", ACROSS, "FPCL against Resolved", paper=["Figure 14"]),
    }
    if has_pair():
        found |= figure("resolved_against_base", ACROSS, "Model minus base", paper=["Figure 12"])
    if has_series():
        found |= figure("resolved_by_size", ACROSS, "Resolved by size", paper=["Figure 7"])
        found |= figure("outcomes_by_size", ACROSS, "Outcomes by size", paper=["Figure 13"])
        found |= figure("no_brewing_by_size", ACROSS, "No brewing by size")
    return found


def delivered_tables(*names):
    """The Parquet files of those among these tables that this run makes."""
    made = [name for name in names if f"results/tables/{name}.html" in DELIVERED]
    return {name: f"results/tables/{name}.parquet" for name in made}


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
        **job(
            "model_comparison",
            {
                "models": [
                    {key: model[key] for key in ("name", "family", "size", "base")}
                    | {"id": shown_id(model)}
                    for model in MODELS.values()
                ],
                "tasks": TASKS,
                "bootstrap": {key: config["statistics"][key] for key in ("resamples", "seed")},
            },
        ),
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
        **job("comparison_figures"),
    shell:
        RUN_SCRIPT


rule against_paper:
    input:
        **delivered_tables(
            "model_comparison",
            "skipping_rescue",
            "reinjection_rescue",
            "patching_flips",
            "patching_jump",
            "detection_auc",
            "detection_lenses",
            "cruxeval_accuracy",
        ),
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
                "published": digest(ROOT / "resources" / "published_values.csv"),
                "models": [[name, shown_id(model)] for name, model in MODELS.items()],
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
        **job("paper_figure"),
    shell:
        RUN_SCRIPT
