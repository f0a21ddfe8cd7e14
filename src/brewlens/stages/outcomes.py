"""Each sample's onsets and outcome."""

from itertools import product
from typing import Any

import polars as pl

from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def label_outcomes(results: Results, model: str, task: str, **criteria: Any) -> Made:
    traced = read_trajectories(results, model, task)
    return {layout.LABELS: label_frame(traced, Criteria(**criteria))}


def outcomes(results: Results, settings: Settings) -> Made:
    """The labels of every model and task in one frame."""
    pairs = product(settings["models"], settings["tasks"])
    labels = (results.read(layout.LABELS, model=model, task=task) for model, task in pairs)
    return {layout.OUTCOMES: pl.concat(labels)}
