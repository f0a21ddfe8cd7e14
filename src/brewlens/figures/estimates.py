"""Drawing rows of `statistics.parquet`: a value, its interval and its permutation null."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from brewlens.figures import theme
from brewlens.figures.marks import column, note_few

_NULL_ALPHA = 0.15


def draw_sweep(
    axes: Axes, rows: pl.DataFrame, colour: str, shift: float = 0, band: bool = True, **line: Any
) -> None:
    """One row per level, left to right: a line with program intervals, and its null."""
    x = np.arange(rows.height) + shift
    if band:
        null = column(rows, "null_low"), column(rows, "null_high")
        axes.fill_between(x, *null, color=colour, alpha=_NULL_ALPHA, linewidth=0)
    axes.plot(x, column(rows, "null_mean"), color=colour, linestyle="--", linewidth=0.8)
    interval = column(rows, "program_ci_low"), column(rows, "program_ci_high")
    axes.vlines(x, *interval, color=colour, linewidth=1)
    axes.plot(x, column(rows, "value"), color=colour, **{"marker": "o", "clip_on": False, **line})
    note_few(axes, x, column(rows, "value"), column(rows, "n"), colour)


def label_levels(axes: Axes, dimension: str, levels: list[str | int]) -> None:
    names = [str(level) for level in levels]
    crowded = sum(map(len, names)) + 2 * len(names) > 42
    axes.set_xticks(
        range(len(names)), names, rotation=30 * crowded, ha="right" if crowded else "center"
    )
    axes.set(xlabel=dimension, xlim=(-0.3, len(names) - 0.7), ylim=(0, 100))


def sweep_key(band: bool = True) -> list[Artist]:
    grey = theme.CONTROL_COLOUR
    shade = Patch(color=grey, alpha=_NULL_ALPHA, linewidth=0, label="95% of permutations")
    return [
        Line2D([], [], color=grey, marker="|", ms=10, ls="", label="95% interval over programs"),
        Line2D([], [], color=grey, linestyle="--", linewidth=0.8, label="Answers permuted"),
        *([shade] if band else []),
    ]
