"""Outcomes against model size, within each family (Figures 7b and 13, E.6.3)."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from brewlens.core.task import POOLED
from brewlens.figures import marks, theme
from brewlens.figures.marks import column, interval, key, numbers
from brewlens.outcomes.taxonomy import BREWING_OUTCOMES

_SIZE = "Parameters (billions)"
_NULL = key("Permutation null", theme.CONTROL_COLOUR, line=":")


def resolved_by_size(comparison: pl.DataFrame) -> Figure:
    """Figure 7b, for every family."""
    rows = _sized(comparison).filter(pl.col("task") != POOLED, metric="resolved_pct")
    palette = marks.colours(marks.family_of(comparison))
    tasks = comparison.filter(pl.col("task") != POOLED)["task"].unique(maintain_order=True)
    figure, panels = theme.panels(len(tasks), sharey=True)
    for axes, task in zip(panels, tasks, strict=True):
        for (family,), series in rows.filter(task=task).group_by("family", maintain_order=True):
            _series(axes, series, palette[family], "o-")
        _size_axis(axes)
        axes.set(title=marks.task_title(task), ylabel="Resolved (%)", ylim=(0, 100))
    keys = [key(name, palette[name], "o", "-") for name in palette if name in rows["family"]]
    theme.legend(figure, [*keys, _NULL])
    return figure


def outcomes_by_size(comparison: pl.DataFrame) -> Figure:
    """Figure 13: a row of panels for each family that has more than one size."""
    rows = _sized(comparison).filter(pl.col("size").n_unique().over("family") > 1)
    shown = comparison.filter(pl.col("task") != POOLED, pl.col("model").is_in(set(rows["model"])))
    families, tasks = (list(dict.fromkeys(shown[name])) for name in ("family", "task"))
    figure, panels = theme.panels(
        len(families) * len(tasks), len(tasks), (2, 2.0), sharey=True, least=1.4
    )
    for index, axes in enumerate(panels):
        family, task = families[index // len(tasks)], tasks[index % len(tasks)]
        own = rows.filter(family=family, task=task)
        resolved = own.filter(metric="resolved_pct")
        steps = np.arange(resolved.height)
        shares = [column(own.filter(metric=f"{name}_pct"), "value") for name in BREWING_OUTCOMES]
        colours = [theme.OUTCOME_COLOURS[name] for name in BREWING_OUTCOMES]
        axes.stackplot(steps, shares, colors=colours, lw=0)
        axes.plot(steps, *numbers(resolved, "null_mean"), ":", color="black")
        axes.set_xticks(steps, [f"{size:g}" for size in resolved["size"]])
        title = f"{family}\n{marks.task_title(task)}"
        axes.set(title=title, ylim=(0, 100), xlim=(0, steps[-1]))
        if theme.starts_row(axes):
            axes.set_ylabel("% of the samples that brew")
        if index >= len(panels) - theme.columns_for(len(tasks), 1.4):
            axes.set_xlabel(_SIZE)
    theme.legend(figure, [*marks.outcome_key(), key("Resolved under the null", "black", line=":")])
    return figure


def no_brewing_by_size(comparison: pl.DataFrame, fits: pl.DataFrame) -> Figure:
    """E.6.3 on logarithmic axes, where a power law is a straight line."""
    rates = _sized(comparison).filter(metric="no_brewing_pct_task_mean")
    positive = [pl.when(pl.col(c) > 0).then(c) for c in ("value", "ci_low", "ci_high", "null_mean")]
    palette = marks.colours(marks.family_of(comparison))
    figure = theme.canvas(7, 3.4)
    axes, keys = figure.subplots(), []
    if not (rates["value"] > 0).any():
        theme.say_empty(axes, "Every sample brews, in every model that has a family and a size.")
        return figure
    for fit in fits.iter_rows(named=True):
        label, series = fit["family"], rates.filter(family=fit["family"]).with_columns(positive)
        colour = palette[label]
        _series(axes, series, colour, "o")
        if fit["exponent"] is not None:
            ends = series["size"].to_numpy()[[0, -1]]
            axes.plot(ends, 10 ** fit["intercept"] * ends ** fit["exponent"], color=colour)
            label += f": b = {fit['exponent']:.2f}"
        if fit["r_squared"] is not None:
            label += f", R² = {fit['r_squared']:.2f}"
        if fit["n"] < fit["models"]:
            label += f"\n({fit['models'] - fit['n']} at 0% left out)"
        keys.append(key(label, colour, "o", "" if fit["exponent"] is None else "-"))
    _size_axis(axes)
    axes.set(yscale="log", ylabel="No brewing, mean of tasks (%)")
    axes.set_title("No brewing ∝ size^b, by family")
    _plain_ticks(axes.yaxis)
    theme.legend(figure, [*keys, _NULL])
    return figure


def _sized(comparison: pl.DataFrame) -> pl.DataFrame:
    return comparison.drop_nulls(["family", "size"]).sort("size", maintain_order=True)


def _series(axes: Axes, series: pl.DataFrame, colour: str, style: str) -> None:
    size, value, null = numbers(series, "size", "value", "null_mean")
    axes.plot(size, value, style, color=colour, markersize=4)
    axes.vlines(size, *interval(series, "ci"), colors=colour, linewidth=1)
    axes.plot(size, null, ":_", color=colour, alpha=0.7)
    marks.note_few(axes, size, value, column(series, "n"), colour)


def _size_axis(axes: Axes) -> None:
    axes.set(xscale="log", xlabel=_SIZE)
    _plain_ticks(axes.xaxis)


def _plain_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
