"""Figure 2: how each task's samples divide into outcomes, and Resolved against difficulty."""

import textwrap
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brewlens.core.arrays import Doubles
from brewlens.core.task import POOLED, Task
from brewlens.figures import theme
from brewlens.figures.difficulty import NO_DIMENSION
from brewlens.figures.estimates import draw_sweep, sweep_key
from brewlens.outcomes.taxonomy import BREWING_OUTCOMES

_NODE_WIDTH = 0.04


def outcome_flows(model: str, statistics: pl.DataFrame, tasks: Sequence[Task]) -> Figure:
    """`statistics` holds one model's rows."""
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
        handles = [*axes.get_legend_handles_labels()[0], *sweep_key(band=False)]
        theme.legend(figure, handles)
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
        left_out, n = rows[task.name, "no_brewing_pct"], rows[task.name, "resolved_pct"]["n"]
        brewing = (
            f"{n:,} of {left_out['n']:,} brew" if left_out["n"] or not n else f"{n:,}, no probe"
        )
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
        draw_sweep(axes, rows, colour, shift, band=False, label=label, marker=marker)
        longest = max(longest, rows.height)
    axes.set_xticks(range(longest), [str(step + 1) for step in range(longest)])
    axes.set(xlabel="Difficulty step (1 is easiest)", ylabel="Resolved, % of brewing samples")
    axes.set(title="(b) Resolved against difficulty", ylim=(0, None))
