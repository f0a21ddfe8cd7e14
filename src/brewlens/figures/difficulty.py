"""Outcomes against difficulty: Figures 10 and 11. Each takes one model's `statistics` rows."""

from collections.abc import Sequence

import polars as pl
from matplotlib.figure import Figure

from brewlens.core.task import Task
from brewlens.figures import theme
from brewlens.figures.estimates import draw_sweep, label_levels, sweep_key

NO_DIMENSION = "No task of this run has a difficulty dimension."
_SHARE = "% of brewing samples"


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
            draw_sweep(axes, rows, colour, shift, label=name, marker=marker)
        label_levels(axes, dimension, task.dimensions[dimension])
        axes.set(title=task.title, ylabel=_SHARE)
    _legend(figure)
    return figure


def loop_syntax(model: str, statistics: pl.DataFrame, loop: Task, unrolled: Task) -> Figure:
    """Figure 11: Resolved for the two forms of the same computation, along every dimension."""
    figure, panels = theme.panels(len(loop.dimensions), size=(3.2, 2.8), sharey=True)
    figure.suptitle(f"{model}: the same computations as loops and unrolled")
    for axes, (dimension, levels) in zip(panels, loop.dimensions.items(), strict=True):
        for side, task in enumerate((loop, unrolled)):
            rows = statistics.filter(task=task.name, dimension=dimension, metric="resolved_pct")
            shift = 0.06 * side - 0.03
            draw_sweep(axes, rows, theme.PALETTE[side], shift, label=task.title, marker="os"[side])
        label_levels(axes, dimension, levels)
        if theme.starts_row(axes):
            axes.set_ylabel(f"Resolved, {_SHARE}")
    _legend(figure)
    return figure


def _legend(figure: Figure) -> None:
    theme.legend(figure, [*figure.axes[0].get_legend_handles_labels()[0], *sweep_key()])
