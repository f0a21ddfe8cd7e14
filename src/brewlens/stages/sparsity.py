"""Hoyer sparsity of one model's stored states on one task."""

import math

import numpy as np
import polars as pl

from brewlens.core.arrays import Floats
from brewlens.stages.stage import Frames, PartStage, no_settings
from brewlens.storage import layout
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import lens_frame
from brewlens.storage.results import Results


def sparsity(results: Results, model: str, task: str) -> Frames:
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    frames = (lens_frame(ids, hoyer=hoyer(hidden)) for ids, hidden in states.shards())
    return {layout.SPARSITY: pl.concat(frames)}


SPARSITY = PartStage(sparsity, no_settings, [layout.SPARSITY])


def hoyer(vectors: Floats) -> Floats:
    """Equation 11 along the last axis: 0 for equal magnitudes, 1 for one-hot, NaN for zero."""
    root = math.sqrt(vectors.shape[-1])
    l1 = np.abs(vectors).sum(axis=-1, dtype=np.float64)
    l2 = np.sqrt(np.einsum("...d,...d->...", vectors, vectors, dtype=np.float64))
    ratio = np.divide(l1, l2, out=np.full_like(l1, np.nan), where=l2 > 0)
    return np.asarray((root - ratio) / (root - 1), dtype=np.float32)
