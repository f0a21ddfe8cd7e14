"""The columns that many tables have: labels, estimates and a note."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl


def labelled(frame: pl.DataFrame, **labels: str | None) -> pl.DataFrame:
    """`frame` with constant text columns in front."""
    constants = {
        name: pl.Series([text] * frame.height, dtype=pl.String) for name, text in labels.items()
    }
    return pl.DataFrame(constants).hstack(frame)


def noted(frame: pl.DataFrame, note: str | None) -> pl.DataFrame:
    """`frame` with a last column that says why it has no numbers, if it has none."""
    return frame.with_columns(note=pl.lit(note, pl.String))


def with_ends(name: str, estimate: Iterable[Any]) -> dict[str, Any]:
    """A value and the ends of its interval, as NAME, NAME_low and NAME_high."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def estimate_columns(name: str, estimate: Iterable[Any]) -> list[pl.Series]:
    """`with_ends` as flat columns, in which NaN is blank."""
    parts = with_ends(name, estimate).items()
    return [pl.Series(column, np.ravel(values), nan_to_null=True) for column, values in parts]


def frame_of(rows: Iterable[Mapping[str, Any]], schema: Mapping[str, type]) -> pl.DataFrame:
    """Rows as a table with the given columns. What a row lacks is blank."""
    return pl.DataFrame([[row.get(name) for name in schema] for row in rows], schema, orient="row")
