"""Hoyer sparsity of one model's stored states on one task."""

from brewlens.causal.sparsity import sparsity_frame
from brewlens.stages.stage import Frames, Part, no_settings
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.results import Results


def sparsity(results: Results, model: str, task: str) -> Frames:
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    return {layout.SPARSITY: sparsity_frame(states)}


SPARSITY = Part(sparsity, no_settings, [layout.SPARSITY])
