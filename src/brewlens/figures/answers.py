"""Figure 4: how often each answer occurs in each task."""

import math
import textwrap

import polars as pl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brewlens.figures import theme

_MOST_ANNOTATED, _MOST_LABELLED = 16, 30


def answer_heatmaps(distribution: pl.DataFrame, summary: pl.DataFrame) -> Figure:
    """One heatmap for each answer set, with a row for each task that uses it."""
    if distribution.is_empty():
        return theme.blank("Open answers come from no set, so they have no shares.")
    tasks = distribution.group_by("task", "title", maintain_order=True).agg("answer", "share")
    tasks = tasks.join(summary, on="task", maintain_order="left")
    sets: dict[tuple[str, ...], list[int]] = {}
    for row, answers in enumerate(tasks["answer"].to_list()):
        sets.setdefault(tuple(answers), []).append(row)
    figure = theme.canvas(8.5, 0.3 + 0.45 * tasks.height + 1.0 * len(sets))
    heights = [len(rows) for rows in sets.values()]
    grid = figure.subplots(len(sets), 1, height_ratios=heights, squeeze=False)
    for axes, (answers, rows) in zip(grid.flat, sets.items(), strict=True):
        _heatmap(axes, answers, tasks[rows])
    return figure


def _heatmap(axes: Axes, answers: tuple[str, ...], tasks: pl.DataFrame) -> None:
    shares, uniform = tasks["share"].to_list(), 1 / len(answers)
    every = math.ceil(len(answers) / _MOST_LABELLED)
    labels = [
        f"{textwrap.shorten(title, 32, placeholder='…')}\nn = {n:,}"
        + ("" if chi2 is None else f", χ² = {chi2:.1f}")
        for title, n, chi2 in tasks.select("title", "n", "chi2").iter_rows()
    ]
    sns.heatmap(
        shares,
        ax=axes,
        cmap=theme.HEATMAP,
        vmin=0,
        vmax=max(2 * uniform, *map(max, shares)),
        annot=len(answers) <= theme.columns_for(_MOST_ANNOTATED, 0.4, labels=2.4),
        fmt=".2f",
        xticklabels=[text if at % every == 0 else "" for at, text in enumerate(answers)],
        yticklabels=labels,
        cbar_kws={"label": "Share", "aspect": 3 * tasks.height, "pad": 0.02},
    )
    axes.tick_params(axis="y", rotation=0)
    if answers == tuple(f"#{place + 1}" for place in range(len(answers))):
        axes.set(xlabel="Place in the row's choices", title="Where the answer stands")
    else:
        axes.set(xlabel="Answer", title=f"Share of each answer (uniform is {uniform:.2f})")
