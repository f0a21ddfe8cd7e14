"""Marks that the figures across models and against the paper share."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from brewlens.benchmark.cue_tasks import CUE_TASKS
from brewlens.figures import theme

MARKERS = "osD^vPX*<>"
# Yellow is too pale for a line on white.
_LINE_COLOURS = [colour for colour in theme.PALETTE if colour != "#F0E442"]


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), itertools.cycle(_LINE_COLOURS)))


def family_of(frame: pl.DataFrame) -> pl.Series:
    """A model without a family is one of its own."""
    return frame["family"].fill_null(frame["model"])


def task_title(task: str) -> str:
    if task in CUE_TASKS:
        return CUE_TASKS[task].title
    return "All tasks" if task == "all" else task


def numbers(frame: pl.DataFrame, *columns: str) -> list[Any]:
    """Float arrays, with NaN for blanks, which matplotlib leaves out."""
    return [frame[column].cast(pl.Float64).to_numpy() for column in columns]


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """One row per label, the first on top."""
    axes.set_yticks(np.arange(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def key(
    label: str, colour: str, marker: str = "", line: LineStyleType = "", **style: Any
) -> Line2D:
    return Line2D([], [], label=label, color=colour, marker=marker, linestyle=line, **style)
