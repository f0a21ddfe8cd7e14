"""Fitted probes on disk: Parquet with one row per fold and layer."""

from pathlib import Path

import numpy as np
import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.lenses.fitted import Probes
from brewlens.storage import parquet
from brewlens.storage.lens_files import list_column, matrix

_LISTS = ("weight", "bias", "mean", "scale")
WEIGHTS = pl.Schema(
    [
        *((name, pl.Int32()) for name in ("fold", "layer")),
        *((name, pl.List(pl.Float32)) for name in _LISTS),
        ("iterations", pl.Int64()),
        ("converged", pl.Boolean()),
    ]
)


def weights_frame(probes: Probes, fold: int) -> pl.DataFrame:
    layers = len(probes.weight)
    return pl.DataFrame(
        [
            pl.Series("fold", np.full(layers, fold, np.int32)),
            pl.Series("layer", np.arange(layers, dtype=np.int32)),
            *(list_column(name, getattr(probes, name).reshape(layers, -1)) for name in _LISTS),
            pl.Series("iterations", probes.iterations),
            pl.Series("converged", probes.converged),
        ]
    )


def read_probes(path: Path, fold: int = 0) -> Probes:
    """The probes that scored `fold`, from a run's `probe_weights.parquet`."""
    rows = parquet.read(path).filter(pl.col("fold") == fold)
    if rows.is_empty():
        raise BrewlensError(f"{path} has no probes for fold {fold}.")
    return probes_of(rows)


def probes_of(rows: pl.DataFrame) -> Probes:
    """The inverse of `weights_frame`."""
    weight, bias, mean, scale = (matrix(rows[name]) for name in _LISTS)
    iterations, converged = rows["iterations"].to_numpy(), rows["converged"].to_numpy()
    return Probes(weight.reshape(*bias.shape, -1), bias, mean, scale, iterations, converged)
