"""Layer-by-layer means of a logit gap and of the steps that attention and MLP add to it."""

import numpy as np
import polars as pl

from brewlens.analysis.by_program import mean_over_programs
from brewlens.analysis.columns import estimate_columns
from brewlens.analysis.intervals import Bootstrap
from brewlens.core.arrays import Doubles


def layer_values(rows: pl.DataFrame, column: str, n_layers: int) -> Doubles:
    """A list column as [rows, L]."""
    return np.asarray(rows[column].to_arrow().flatten(), float).reshape(rows.height, n_layers)


def steps_by_layer(
    rows: pl.DataFrame, n_layers: int, late_start: int, bootstrap: Bootstrap
) -> pl.DataFrame:
    layers = np.arange(n_layers)
    table = pl.DataFrame(
        {"layer": layers, "late": layers >= late_start, "n": [rows.height] * n_layers}
    )
    names = "gap", "attention", "mlp"
    values = np.stack([layer_values(rows, name, n_layers) for name in names], axis=1)
    for name, *estimate in zip(names, *mean_over_programs(values, rows, bootstrap), strict=True):
        table = table.with_columns(estimate_columns(name, estimate))
    return table
