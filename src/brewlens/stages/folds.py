"""A task's samples in folds."""

from typing import Any

from brewlens.lenses.folds import assign_folds
from brewlens.stages.stage import Frames, PartStage
from brewlens.storage import layout
from brewlens.storage.results import Results


def folds(results: Results, task: str, **evaluation: Any) -> Frames:
    return {layout.FOLDS: assign_folds(results.task(task), results.examples(task), **evaluation)}


FOLDS = PartStage(folds, lambda settings, _: settings["evaluation"], [layout.FOLDS])
