"""A probe per fold and layer, and the held-out samples as it scores them."""

from typing import Any

from brewlens.lenses.cross_fit import cross_fit, read_probe_rows
from brewlens.stages.stage import Frames
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.results import Results


def probes(results: Results, model: str, task: str, residual_class: bool, **options: Any) -> Frames:
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    fit = cross_fit(states, read_probe_rows(results, task, residual_class), **options)
    return {layout.PROBE_WEIGHTS: fit.weights, layout.PROBE_FITS: fit.fits, layout.PROBE: fit.lens}
