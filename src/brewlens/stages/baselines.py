"""Each scored sample's answer, predicted without a model."""

import polars as pl

from brewlens.analysis.baselines import baseline_predictions
from brewlens.core.settings import ResidualClass, Tasks
from brewlens.stages.stage import Frames, Stage
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Tasks):
    probe: ResidualClass


def baselines(results: Results, settings: _Settings) -> Frames:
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


BASELINES = Stage(baselines, _Settings, files=[layout.BASELINES])
