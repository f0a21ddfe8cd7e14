"""Each sample's onsets and outcome."""

from itertools import product
from typing import Any

import polars as pl

from brewlens.core.settings import OutcomeSettings, Run
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.stage import Frames, PartStage, Stage
from brewlens.stages.with_lenses import with_lenses
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Run):
    outcomes: OutcomeSettings


def label_outcomes(results: Results, model: str, task: str, **criteria: Any) -> Frames:
    traced = read_trajectories(results, model, task)
    return {layout.LABELS: label_frame(traced, Criteria(**criteria))}


def outcomes(results: Results, settings: _Settings) -> Frames:
    """The labels of every model and task in one frame."""
    pairs = product(settings["models"], settings["tasks"])
    labels = (results.read(layout.LABELS, model=model, task=task) for model, task in pairs)
    return {layout.OUTCOMES: pl.concat(labels)}


def with_causes(results: Results, settings: _Settings) -> pl.DataFrame:
    """The stored outcomes. Older ones lack the causes of Overprocessed, which the lenses give."""
    stored, keys = results.read(layout.OUTCOMES), ["model", "task", "id"]
    model, task = stored.select("model", "task").row(0)
    if "cause" in stored.columns or not results.has(layout.PROBE, model=model, task=task):
        return stored
    again = pl.concat(
        label_outcomes(results, model, task, **settings["outcomes"])[layout.LABELS]
        for model, task in with_lenses(results, settings["models"], settings["tasks"])
    )
    found = again.select(*keys, "cause", "erased_layer")
    return stored.join(found, on=keys, how="left", maintain_order="left")


LABEL_OUTCOMES = PartStage(
    label_outcomes, lambda settings, _: settings["outcomes"], [layout.LABELS]
)
OUTCOMES = Stage(outcomes, _Settings, files=[layout.OUTCOMES])
