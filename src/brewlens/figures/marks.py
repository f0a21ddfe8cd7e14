"""Values, labels and legends as several figures need them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from brewlens.core.arrays import Doubles
from brewlens.core.cue_tasks import CUE_TASKS
from brewlens.core.task import POOLED
from brewlens.figures import theme
from brewlens.figures.fitting import NOTE_OFFSET
from brewlens.outcomes.taxonomy import BREWING_OUTCOMES

#: A value from fewer samples than this is labelled with their number.
FEW = 30
MARKERS = "osD^vPX*<>"


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), itertools.cycle(theme.PALETTE)))


def family_of(frame: pl.DataFrame) -> pl.Series:
    """Each row's model family. A model without a family is one of its own."""
    return frame["family"].fill_null(frame["model"])


def task_title(task: str) -> str:
    if task in CUE_TASKS:
        return CUE_TASKS[task].title
    return "All tasks" if task == POOLED else task


def column(frame: pl.DataFrame, name: str) -> Doubles:
    """A column as floats. Blanks become NaN, which matplotlib leaves out."""
    return frame[name].cast(pl.Float64).to_numpy()


def numbers(frame: pl.DataFrame, *names: str) -> list[Any]:
    return [column(frame, name) for name in names]


def interval(frame: pl.DataFrame, name: str) -> tuple[Any, Any]:
    """The columns NAME_low and NAME_high."""
    low, high = numbers(frame, f"{name}_low", f"{name}_high")
    return low, high


def with_blanks(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """`table` with those of these columns that an older run lacks, blank."""
    return table.with_columns(pl.lit(None, pl.Float64).alias(n) for n in names if n not in table)


def has_values(frame: pl.DataFrame, name: str) -> bool:
    return name in frame and frame[name].count() > 0


def sign_colours(effects: ArrayLike) -> list[str]:
    """A colour for each effect, as a map of effects would have it."""
    return [theme.NEGATIVE if effect < 0 else theme.POSITIVE for effect in np.ravel(effects)]


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """One row per label, the first on top."""
    axes.set_yticks(np.arange(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def note_few(axes: Axes, x: ArrayLike, y: ArrayLike, n: ArrayLike, colour: str) -> None:
    """Write n beside each point that rests on few samples."""
    style: dict[str, Any] = {"color": colour, "size": "small" if theme.has_width() else "x-small"}
    for *place, count in np.column_stack([x, y, n]):
        if count < FEW and np.isfinite(place).all():
            label, point = f"n = {count:.0f}", tuple(place)
            axes.annotate(label, point, NOTE_OFFSET, textcoords="offset points", **style)


def key(
    label: str, colour: str, marker: str = "", line: LineStyleType = "", **style: Any
) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, color=colour, marker=marker, linestyle=line, **style)


def outcome_key() -> list[Artist]:
    return [
        Patch(color=theme.OUTCOME_COLOURS[name], label=theme.outcome_name(name))
        for name in BREWING_OUTCOMES
    ]


def curve(axes: Axes, rows: pl.DataFrame, x: str, y: str, colour: str, label: str) -> None:
    """A mean with its interval as a band."""
    axes.plot(rows[x], column(rows, y), color=colour, label=label, marker="o", markersize=2.5)
    axes.fill_between(rows[x], *interval(rows, y), color=colour, alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def whiskers(axes: Axes, x: ArrayLike, rows: pl.DataFrame, name: str) -> None:
    axes.vlines(x, *interval(rows, name), color="#333333", linewidth=0.7)
