"""Outcomes by task and by difficulty (Figures 2, 10 and 11), from one model's `statistics`."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from brewlens.core.arrays import Doubles
from brewlens.core.task import POOLED, Task
from brewlens.figures import theme
from brewlens.figures.marks import column, interval, key, note_few
from brewlens.outcomes.taxonomy import BREWING_OUTCOMES

_NODE_WIDTH = 0.04
NO_DIMENSION = "No task of this run has a difficulty dimension."
_SHARE = "% of brewing samples"
_NULL_ALPHA = 0.15


def outcome_flows(model: str, statistics: pl.DataFrame, tasks: Sequence[Task]) -> Figure:
    """Figure 2: how each task's samples divide into outcomes, and Resolved against difficulty."""
    height = max(4.2, 0.5 * len(tasks) + 1.2)
    figure = theme.canvas(11.5, height + 2.6 * theme.is_narrow())
    figure.suptitle(f"{model}: outcomes by task")
    if theme.is_narrow():
        parts = figure.subfigures(2, 1, squeeze=False, height_ratios=(height, 2.8))
    else:
        parts = figure.subfigures(1, 2, squeeze=False, width_ratios=(1.4, 1))
    flows, axes = (part.subplots() for part in parts.flat)
    parts.flat[0].suptitle("(a) Brewing samples, from task to outcome", size="medium")
    _sankey(flows, statistics.filter(pl.col("dimension").is_null()), tasks)
    swept = [task for task in tasks if task.primary_dimension]
    if swept:
        _resolved_by_level(axes, statistics.filter(metric="resolved_pct"), swept)
        _sweep_legend(figure, axes, band=False)
    else:
        theme.say_empty(axes, NO_DIMENSION)
    return figure


def _sankey(axes: Axes, whole: pl.DataFrame, tasks: Sequence[Task]) -> None:
    rows = {(row["task"], row["metric"]): row for row in whole.iter_rows(named=True)}
    counts = np.array(
        [[rows[t.name, f"{o}_pct"]["count"] for o in BREWING_OUTCOMES] for t in tasks]
    )
    if not counts.any():
        theme.say_empty(axes, "No sample has an FPCL, so none has one of the four outcomes.")
        return
    flows = counts / counts.sum()
    task_tops, task_labels = _stack(flows.sum(axis=1))
    outcome_tops, outcome_labels = _stack(flows.sum(axis=0))
    leaves = task_tops[:, None] + flows.cumsum(axis=1) - flows
    arrives = outcome_tops + flows.cumsum(axis=0) - flows
    x, size = np.linspace(0, 1, 50), "small" if theme.has_width() else "medium"
    eased = x * x * (3 - 2 * x)
    for (i, j), width in np.ndenumerate(flows):
        top = leaves[i, j] + (arrives[i, j] - leaves[i, j]) * eased
        colour = theme.OUTCOME_COLOURS[BREWING_OUTCOMES[j]]
        axes.fill_between(x, top, top + width, color=colour, alpha=0.5, linewidth=0)
    for task, top, y, height in zip(tasks, task_tops, task_labels, flows.sum(axis=1), strict=True):
        axes.bar(0, height, -_NODE_WIDTH, top, align="edge", color="#444444", linewidth=0)
        total, n = rows[task.name, "no_brewing_pct"]["n"], rows[task.name, "resolved_pct"]["n"]
        brewing = f"{n:,} of {total:,} brew" if total or not n else f"{n:,}, no probe"
        name = textwrap.fill(task.title, 18 if theme.is_narrow() else 24, max_lines=2)
        axes.text(-1.5 * _NODE_WIDTH, y, f"{name}\n{brewing}", ha="right", va="center", size=size)
    nodes = zip(BREWING_OUTCOMES, outcome_tops, outcome_labels, flows.sum(axis=0), strict=True)
    for outcome, top, y, height in nodes:
        colour = theme.OUTCOME_COLOURS[outcome]
        axes.bar(1, height, _NODE_WIDTH, top, align="edge", color=colour, linewidth=0)
        row = rows[POOLED, f"{outcome}_pct"]
        label = (
            f"{theme.outcome_name(outcome)} {row['value']:.1f}%"
            f"{_span(row['program_ci_low'], row['program_ci_high'])}\n"
            f"permuted {row['null_mean']:.1f}%{_span(row['null_low'], row['null_high'])}"
        )
        axes.text(1 + 1.5 * _NODE_WIDTH, y, label, va="center", size=size)
    axes.set_xlim(-_NODE_WIDTH, 1 + _NODE_WIDTH)
    axes.invert_yaxis()
    axes.set_axis_off()


def _stack(heights: Doubles) -> tuple[Doubles, Doubles]:
    """Tops and centres of nodes, centred on 0. A thin node keeps room for its label."""
    room = np.maximum(heights, 0.09) + 0.025
    centres = room.cumsum() - room / 2 - room.sum() / 2
    return centres - heights / 2, centres


def _span(low: float | None, high: float | None) -> str:
    return "" if low is None else f" [{low:.0f}, {high:.0f}]"


def _resolved_by_level(axes: Axes, resolved: pl.DataFrame, tasks: Sequence[Task]) -> None:
    shifts = 0.15 * (np.arange(len(tasks)) - (len(tasks) - 1) / 2) / len(tasks)
    longest = 0
    for task, shift, colour, marker in zip(tasks, shifts, cycle(theme.PALETTE), cycle("os^Dv<>")):
        rows = resolved.filter(task=task.name, dimension=task.primary_dimension)
        ends = f"{task.primary_dimension} {rows['level'][0]} to {rows['level'][-1]}"
        label = textwrap.fill(f"{task.title} ({ends})", 40)
        _draw_sweep(axes, rows, colour, shift, band=False, label=label, marker=marker)
        longest = max(longest, rows.height)
    axes.set_xticks(range(longest), [str(step + 1) for step in range(longest)])
    axes.set(xlabel="Difficulty step (1 is easiest)", ylabel="Resolved, % of brewing samples")
    axes.set(title="(b) Resolved against difficulty", ylim=(0, None))


def difficulty_scaling(model: str, statistics: pl.DataFrame, tasks: Sequence[Task]) -> Figure:
    """Figure 10: Resolved and Unresolved along each task's primary dimension."""
    swept = [(task, task.primary_dimension) for task in tasks if task.primary_dimension]
    figure, panels = theme.panels(len(swept), size=(3.2, 2.5))
    figure.suptitle(f"{model}: outcomes against difficulty")
    if not swept:
        theme.say_empty(panels[0], NO_DIMENSION)
        return figure
    for axes, (task, dimension) in zip(panels, swept, strict=True):
        for outcome, shift, marker in (("resolved", -0.03, "o"), ("unresolved", 0.03, "s")):
            rows = statistics.filter(task=task.name, dimension=dimension, metric=f"{outcome}_pct")
            colour, name = theme.OUTCOME_COLOURS[outcome], theme.outcome_name(outcome)
            _draw_sweep(axes, rows, colour, shift, label=name, marker=marker)
        _label_levels(axes, dimension, task.dimensions[dimension])
        axes.set(title=task.title, ylabel=_SHARE)
    _sweep_legend(figure, panels[0])
    return figure


def loop_syntax(model: str, statistics: pl.DataFrame, loop: Task, unrolled: Task) -> Figure:
    """Figure 11: Resolved for the two forms of the same computation, along every dimension."""
    figure, panels = theme.panels(len(loop.dimensions), size=(3.2, 2.8), sharey=True)
    figure.suptitle(f"{model}: the same computations as loops and unrolled")
    for axes, (dimension, levels) in zip(panels, loop.dimensions.items(), strict=True):
        for side, task in enumerate((loop, unrolled)):
            rows = statistics.filter(task=task.name, dimension=dimension, metric="resolved_pct")
            shift = 0.06 * side - 0.03
            _draw_sweep(axes, rows, theme.PALETTE[side], shift, label=task.title, marker="os"[side])
        _label_levels(axes, dimension, levels)
        if theme.starts_row(axes):
            axes.set_ylabel(f"Resolved, {_SHARE}")
    _sweep_legend(figure, panels[0])
    return figure


def _draw_sweep(
    axes: Axes, rows: pl.DataFrame, colour: str, shift: float, band: bool = True, **line: Any
) -> None:
    """Draw `rows`, one for each level of a dimension, as a line with intervals and its null."""
    x = np.arange(rows.height) + shift
    if band:
        axes.fill_between(x, *interval(rows, "null"), color=colour, alpha=_NULL_ALPHA, linewidth=0)
    axes.plot(x, column(rows, "null_mean"), color=colour, linestyle="--", linewidth=0.8)
    axes.vlines(x, *interval(rows, "program_ci"), color=colour, linewidth=1)
    axes.plot(x, column(rows, "value"), color=colour, **{"marker": "o", "clip_on": False, **line})
    note_few(axes, x, column(rows, "value"), column(rows, "n"), colour)


def _label_levels(axes: Axes, dimension: str, levels: list[str | int]) -> None:
    names = [str(level) for level in levels]
    crowded = sum(map(len, names)) + 2 * len(names) > 42
    axes.set_xticks(
        range(len(names)), names, rotation=30 * crowded, ha="right" if crowded else "center"
    )
    axes.set(xlabel=dimension, xlim=(-0.3, len(names) - 0.7), ylim=(0, 100))


def _sweep_legend(figure: Figure, axes: Axes, band: bool = True) -> None:
    """Name the lines of `axes`, and the marks that `_draw_sweep` puts around them."""
    grey = theme.CONTROL_COLOUR
    keys = [
        *axes.get_legend_handles_labels()[0],
        key("95% interval over programs", grey, "|", ms=10),
        key("Answers permuted", grey, line="--", linewidth=0.8),
    ]
    if band:
        keys.append(Patch(color=grey, alpha=_NULL_ALPHA, linewidth=0, label="95% of permutations"))
    theme.legend(figure, keys)
