"""The models beside each other."""

from brewlens.analysis.comparison import models as compare
from brewlens.analysis.comparison.draws import COLUMNS, headline_draws
from brewlens.analysis.comparison.null_gaps import with_null_bands
from brewlens.analysis.tallies import Resampling
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def model_comparison(results: Results, settings: Settings) -> Made:
    """`settings["described"]` has each model's name, id, family, size and base."""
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
