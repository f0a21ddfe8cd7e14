"""Each scored sample's answer, predicted without a model."""

import polars as pl

from brewlens.analysis.baselines import baseline_predictions
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def baselines(results: Results, settings: Settings) -> Made:
    predicted = (
        baseline_predictions(
            results.task(task),
            results.examples(task),
            results.read(layout.FOLDS, task=task),
            settings["probe"]["residual_class"],
        )
        for task in settings["tasks"]
    )
    return {layout.BASELINES: pl.concat(predicted)}
