"""What the causal figures share: names and colours of arms, and panels by layer."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from brewlens.figures import theme
from brewlens.figures.marks import column

COMPONENTS = {
    name: (label, theme.COMPONENT_COLOURS[name])
    for name, label in (("attention", "Attention"), ("mlp", "MLP"))
}


def with_blanks(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """`table` with those of these columns that an older run lacks, blank."""
    return table.with_columns(pl.lit(None, pl.Float64).alias(n) for n in names if n not in table)


def curve(axes: Axes, rows: pl.DataFrame, x: str, y: str, colour: str, label: str) -> None:
    """A mean with its interval as a band."""
    axes.plot(rows[x], column(rows, y), color=colour, label=label, marker="o", markersize=2.5)
    band = column(rows, f"{y}_low"), column(rows, f"{y}_high")
    axes.fill_between(rows[x], *band, color=colour, alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def whiskers(axes: Axes, x: ArrayLike, rows: pl.DataFrame, name: str) -> None:
    ends = column(rows, f"{name}_low"), column(rows, f"{name}_high")
    axes.vlines(x, *ends, color="#333333", linewidth=0.7)


def layer_axis(axes: Axes, by_layer: pl.DataFrame) -> None:
    """Layers along x, with the late segment shaded."""
    late = by_layer.filter("late")["layer"]
    axes.axvspan(late[0] - 0.5, late[-1] + 0.5, color="#EEEEEE", zorder=0, label="Late segment")
    axes.set(xlabel="Layer", xlim=(-0.5, by_layer.height - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def gap_panels(gap: Axes, steps: Axes, by_layer: pl.DataFrame, quantity: str) -> None:
    """A logit gap by layer, and what attention and MLP add to it at each."""
    curve(
        gap,
        by_layer,
        "layer",
        "gap",
        theme.LENS_COLOURS["logit_lens"],
        f"Mean, n={by_layer['n'][0]}",
    )
    for name, (label, colour) in COMPONENTS.items():
        curve(steps, by_layer, "layer", name, colour, label)
    gap.set_ylabel(quantity)
    steps.set_ylabel("Change in that gap")
    for axes in (gap, steps):
        axes.axhline(0, color=theme.CONTROL_COLOUR, linewidth=0.7)
        layer_axis(axes, by_layer)


def only_a_reason(title: str, reason: str) -> Figure:
    figure = theme.canvas(6.5, 1.8)
    figure.suptitle(title)
    theme.say_empty(figure.subplots(), reason)
    return figure
