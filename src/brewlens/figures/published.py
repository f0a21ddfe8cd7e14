"""One model's numbers beside the paper's."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from brewlens.core.task import POOLED
from brewlens.figures import marks, theme
from brewlens.figures.marks import key, numbers

OURS, PUBLISHED, GREY = theme.MEASURED, theme.PUBLISHED, theme.CONTROL_COLOUR
_BY_TASK = {
    "resolved_pct": "Resolved (%)",
    "overprocessed_pct": "Overprocessed (%)",
    "misresolved_pct": "Misresolved (%)",
    "unresolved_pct": "Unresolved (%)",
    "no_brewing_pct": "No brewing (%)",
    "fpcl_norm": "FPCL / L",
    "fjc_norm": "FJC / L",
    "delta_brew_norm": "Brewing duration / L",
    "delta_brew_mean": "Brewing duration (layers)",
    "flip_at_fjc_pct": "Flipped by patching at FJC (%)",
    "rho_auc": "Mean AUC of ρ over tasks",
    "cruxeval_o_accuracy_pct": "CRUXEval-O (%)",
}
#: These tables have too many values for a row each, so they get scatter plots.
_SCATTERED = {
    "Shares by difficulty level (%)": [f"Table {number}" for number in range(34, 52)],
    "Skipping and re-injection (%)": ["Table 19", "Table 21"],
}
_KEYS = [key("This run, 95% interval", OURS, "o", "-"), key("Its null or control", GREY, "|", ms=9)]


def against_paper(rows: pl.DataFrame, model: str) -> Figure:
    """A model beside its own published values, from its rows of `against_paper`."""
    rows = rows.drop_nulls("difference")
    shares = rows.filter(pl.col("metric").str.ends_with("_pct"))
    scattered = {
        title: part
        for title, names in _SCATTERED.items()
        if len(part := shares.filter(pl.col("table").is_in(names)))
    }
    figure, drawn, spare = _by_task(rows, len(scattered))
    for axes, part, at in drawn:
        published, value = numbers(part, "published", "value")
        axes.hlines(at, published, value, PUBLISHED, linewidth=0.6, linestyle=":")
        axes.plot(published, at, "D", color=PUBLISHED, markersize=4.5)
        digits = 1 if part["metric"][0].endswith(("_pct", "_mean")) else 3
        for row, difference in zip(at, part["difference"], strict=True):
            where = axes.get_yaxis_transform()
            text = f"{difference:+.{digits}f}"
            axes.text(1.02, row, text, transform=where, va="center", size="small")
    for axes, (title, part) in zip(spare, scattered.items(), strict=True):
        published, value, low, high = numbers(part, "published", "value", "ci_low", "ci_high")
        axes.axline((0, 0), slope=1, color=PUBLISHED, linewidth=0.8)
        axes.vlines(published, low, high, OURS, linewidth=0.5, alpha=0.4)
        axes.plot(published, value, ".", color=OURS)
        axes.set(title=title, xlabel="Published", ylabel="This run")
    figure.suptitle(f"{model} against the paper (at the right: this run minus published)")
    theme.legend(figure, [*_KEYS, key("Published", PUBLISHED, "D")])
    return figure


def published_context(rows: pl.DataFrame, model: str) -> Figure:
    """A model beside the values of the paper's models, from its rows of `published_context`."""
    figure, drawn, _ = _by_task(rows, 0)
    for axes, part, at in drawn:
        low, middle, high = numbers(part, "published_min", "published_median", "published_max")
        axes.hlines(at + 0.28, low, high, PUBLISHED, linewidth=3, alpha=0.35)
        axes.plot(middle, at + 0.28, "D", color=PUBLISHED, markersize=3.5, markerfacecolor="white")
    figure.suptitle(
        f"{model} is not in the paper:\nthe published values are other models', as context"
    )
    label = "Published for other models: median, range"
    keys = [*_KEYS, key(label, PUBLISHED, "D", "-", markerfacecolor="white")]
    theme.legend(figure, keys)
    return figure


def _by_task(
    rows: pl.DataFrame, spare: int
) -> tuple[Figure, list[tuple[Axes, pl.DataFrame, NDArray[Any]]], list[Axes]]:
    """A panel per metric with this run's values drawn, and `spare` empty ones."""
    whole = rows.filter(pl.col("dimension").is_null())
    whole = whole.unique(["task", "metric"], keep="first", maintain_order=True)
    whole = whole.sort(pl.col("task") == POOLED, maintain_order=True)
    parts = {name: part for name in _BY_TASK if len(part := whole.filter(metric=name))}
    tasks = whole["task"].unique(maintain_order=True).to_list()
    figure, panels = theme.panels(len(parts) + spare, 3, (3.7, 0.8 + 0.2 * max(len(tasks), 4)))
    if not parts and not spare:
        theme.say_empty(panels[0], "The paper has no value for this run's tasks.")
    drawn = []
    for axes, (name, part) in zip(panels, parts.items(), strict=False):
        at = np.array([tasks.index(task) for task in part["task"]])
        axes.plot(*numbers(part, "control"), at, "|", color=GREY, markersize=9)
        axes.hlines(at, *marks.interval(part, "ci"), colors=OURS, linewidth=1.2)
        axes.plot(*numbers(part, "value"), at, "o", color=OURS, markersize=4.5, zorder=3)
        marks.label_rows(axes, [marks.task_title(task) for task in tasks])
        axes.tick_params(labelleft=theme.starts_row(axes))
        axes.set_xlabel(_BY_TASK[name])
        drawn.append((axes, part, at))
    return figure, drawn, panels[len(parts) :][:spare]
