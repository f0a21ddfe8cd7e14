"""Rows in groups, which are numbered 0, 1, 2, ..."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from brewlens.core.arrays import Ints


def codes(keys: ArrayLike) -> Ints:
    """0, 1, 2, ... for the distinct keys, in sorted order."""
    return np.unique(np.asarray(keys), return_inverse=True)[1]


def row_codes(frame: pl.DataFrame, *columns: str) -> Ints:
    """`codes` of the combinations of `columns`. Without any, all rows are one group."""
    if not columns:
        return np.zeros(frame.height, np.int64)
    return frame.select(columns).to_struct().rank("dense").to_numpy().astype(np.int64) - 1


def members(groups: Ints) -> list[Ints]:
    """The rows of each group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def group_totals(values: NDArray[Any], groups: Ints) -> NDArray[Any]:
    """Sum the rows of `values` by their `codes`."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.asarray(np.add.reduceat(values[order], starts, axis=0))
