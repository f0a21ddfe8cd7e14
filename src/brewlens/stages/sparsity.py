"""Hoyer sparsity of one model's stored states on one task."""

from brewlens.causal.sparsity import sparsity_frame
from brewlens.stages.types import Made
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.results import Results


def sparsity(results: Results, model: str, task: str) -> Made:
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    return {layout.SPARSITY: sparsity_frame(states)}
