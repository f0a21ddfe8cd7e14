"""The models beside each other."""

from brewlens.analysis.comparison import models as compare
from brewlens.analysis.comparison.draws import COLUMNS, headline_draws
from brewlens.analysis.comparison.null_gaps import with_null_bands
from brewlens.analysis.tallies import Resampling
from brewlens.core.settings import Described, OutcomeSettings, Run, StatisticsSettings
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Run):
    outcomes: OutcomeSettings
    statistics: StatisticsSettings
    described: list[Described]


def model_comparison(results: Results, settings: _Settings) -> Frames:
    tasks, statistics = settings["tasks"], settings["statistics"]
    outcomes = results.read(layout.OUTCOMES, COLUMNS)
    records = results.provenance(layout.OUTCOMES)["models"]
    models = compare.inventory(settings["described"], records, outcomes)
    draws = headline_draws(
        outcomes, settings["models"], tasks, statistics["resamples"], statistics["seed"]
    )
    comparison = compare.model_comparison(models, results.read(layout.STATISTICS), draws, tasks)
    differences = compare.base_differences(models, comparison, draws, tasks)
    null = Criteria(**settings["outcomes"]), Resampling(**statistics)
    return {
        "models": models,
        "model_comparison": comparison,
        "base_differences": with_null_bands(differences, results, tasks, *null),
        "model_correlations": compare.model_correlations(models, comparison),
        "no_brewing_scaling": compare.no_brewing_scaling(comparison),
    }


MODEL_COMPARISON = Stage(
    model_comparison,
    _Settings,
    [
        Table("models", Section.MODELS, "The models", [1, 60]),
        Table("model_comparison", Section.MODELS, "Models by task", [13, 53, 55, 56, 57, 58]),
        Table(
            "base_differences",
            Section.MODELS,
            "Model minus base",
            [54],
            "No model in the config names another as its base.",
        ),
        Table(
            "model_correlations",
            Section.MODELS,
            "Correlations",
            [53],
            "A correlation takes several models or tasks that have outcomes.",
        ),
        Table(
            "no_brewing_scaling",
            Section.MODELS,
            "Power law of no brewing",
            why_empty="No model in the config has both a family and a size.",
        ),
    ],
)
