"""Probes trained by SGD, with every epoch recorded."""

from typing import Any

from brewlens.lenses.cross_fit import read_probe_rows
from brewlens.lenses.training_curves import training_curves
from brewlens.stages.stage import Frames
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.results import Results


def probe_training(
    results: Results, model: str, task: str, residual_class: bool, **options: Any
) -> Frames:
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    rows = read_probe_rows(results, task, residual_class)
    return {layout.PROBE_TRAINING: training_curves(states, rows, **options)}
