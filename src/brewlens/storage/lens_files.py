"""Lens files: one row per sample and layer, read back as [samples, layers, ...] arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.storage import parquet
from brewlens.storage.parquet import File


def list_column(name: str, rows: NDArray[Any]) -> pl.Series:
    """[rows, width] as a list column."""
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    return pl.Series(name, pa.LargeListArray.from_arrays(offsets, rows.ravel()))


def matrix(column: pl.Series) -> NDArray[Any]:
    """A list column of equal lengths as [rows, width]."""
    return np.asarray(column.to_arrow().flatten()).reshape(len(column), -1)


def lens_frame(ids: Sequence[str] | pl.Series, **columns: NDArray[Any]) -> pl.DataFrame:
    """Columns `id`, `layer` and one per array: [n, L] gives scalars, [n, L, k] lists."""
    n, layers = next(iter(columns.values())).shape[:2]
    return pl.DataFrame(
        [
            pl.Series("id", ids, dtype=pl.String).gather(np.repeat(np.arange(n), layers)),
            pl.Series("layer", np.tile(np.arange(layers, dtype=np.int32), n)),
            *(
                list_column(name, values.reshape(n * layers, -1))
                if values.ndim == 3
                else pl.Series(name, values.ravel())
                for name, values in columns.items()
            ),
        ]
    )


def read_lens(
    path: File, columns: Sequence[str], ids: pl.Series | None = None
) -> tuple[pl.Series, list[NDArray[Any]]]:
    """The samples' ids and one [n, L, ...] array per column, for `ids` or for all."""
    frame = parquet.read(path, ["id", "layer", *columns])
    stored = frame.filter(pl.col("layer") == 0)["id"]
    rows = np.arange(len(stored)) if ids is None else positions(ids, stored, path)
    arrays = []
    for name in columns:
        flat = matrix(frame[name]) if frame[name].dtype == pl.List else frame[name].to_numpy()
        arrays.append(flat.reshape(len(stored), -1, *flat.shape[1:])[rows])
    return stored.gather(rows), arrays


def has_single_tokens(task: Task, captured: File) -> bool:
    """Are the answers one fixed set, of one token each? `captured` is any file of the capture."""
    return task.fixed and parquet.provenance(captured).get("single_tokens", True)


def positions(ids: Sequence[str] | pl.Series, stored: pl.Series, path: File) -> Ints:
    """Where each id stands among those `stored` in `path`."""
    index = {name: row for row, name in enumerate(stored)}
    try:
        return np.array([index[name] for name in ids], dtype=np.int64)
    except KeyError as missing:
        raise BrewlensError(
            f"{path} has no sample {missing}, so it comes from another run. "
            "Delete it and run the workflow again."
        ) from None
