"""Counterfactual pairs: what the model follows, and the layers, tokens and heads that carry it."""

import textwrap
from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.figures import theme
from brewlens.figures.marks import column, curve, interval, key, label_rows

_KINDS = {"literal": "o", "swap": "D", "given": "s"}
_ONSETS = {
    "handover": ("Hand-over", theme.MEASURED),
    "fpcl": ("FPCL", theme.LENS_COLOURS["probe"]),
    "fjc": ("FJC", theme.LENS_COLOURS["csd"]),
}
_ARMS = {
    "top": ("Top k heads", theme.MEASURED),
    "same_layer": ("Other heads of their layers", "#333333"),
    "random": ("Random heads", "#AAAAAA"),
}


def handover_figure(
    model: str,
    summary: pl.DataFrame,
    samples: pl.DataFrame,
    tokens: pl.DataFrame,
    heads: pl.DataFrame,
    *,
    titles: Mapping[str, str],
) -> Figure:
    """One model's overview, and a row of panels for each task whose changes it follows."""
    title = f"Counterfactual pairs: {model}"
    measured = summary.filter(pl.col("n") > 0)
    if measured.is_empty():
        return theme.titled_blank(title, summary["note"][0])
    handed = summary.filter(pl.col("kind") != "swap", pl.col("n_handover") > 0)
    tasks = handed["task"].unique(maintain_order=True)
    narrow, columns = theme.is_narrow(), 4 if theme.room() > 11 else 2
    overview_heights = [0.9 + 0.17 * measured.height, *[0.8 + 0.45 * max(handed.height, 1)] * 2]
    heights = [
        sum(overview_heights) if narrow else max(2.2, *overview_heights),
        *[3.4 if columns == 4 else 4.4] * len(tasks),
    ]
    figure = theme.canvas(14, sum(heights) + 0.4)
    figure.suptitle(title)
    overview, *rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    if narrow:
        ratios = np.subtract(overview_heights, 0.7)
        following, layers, moves = overview.subplots(3, 1, height_ratios=ratios)
    else:
        following, layers, moves = overview.subplots(1, 3)
    _following(following, measured, titles)
    if handed.is_empty():
        theme.say_empty(layers, "No task is followed beyond its null, so none has a hand-over.")
        moves.set_axis_off()
        return figure
    _layers(layers, handed, samples, titles)
    _moves(moves, handed, titles)
    for task, row in zip(tasks, rows, strict=True):
        row.suptitle(titles[task], fontweight="bold")
        by_token, by_head, restored, lost = theme.grid(row, 4, columns)
        _token_map(by_token, tokens.filter(task=task))
        _heads(by_head, {"restored": restored, "lost": lost}, heads.filter(task=task))
    onsets = [key(label, colour, "o") for label, colour in _ONSETS.values()]
    theme.legend(figure, [*onsets, *theme.labelled_artists(figure.axes)])
    return figure


def _following(axes: Axes, rows: pl.DataFrame, titles: Mapping[str, str]) -> None:
    y = np.arange(rows.height)
    axes.hlines(y, *interval(rows, "null"), color="#DDDDDD", linewidth=6)
    axes.hlines(y, *interval(rows, "follows"), color="black")
    for at, (kind, rate, followed) in enumerate(rows.select("kind", "follows", "followed").rows()):
        face = "black" if followed else "white"
        axes.plot(rate, at, _KINDS[kind], color="black", markerfacecolor=face)
    axes.axvline(0.5, color=theme.CONTROL_COLOUR, linestyle=":")
    names = rows.select("task", "kind", "n").rows()
    label_rows(axes, [f"{titles[task]}, {kind} (n={n})" for task, kind, n in names])
    axes.tick_params(axis="y", labelsize="small")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title="(a) Follows the change", xlim=(-0.03, 1.03))
    axes.set_xlabel("Pairs (grey: the null; filled: beyond it)")


def _layers(
    axes: Axes, rows: pl.DataFrame, samples: pl.DataFrame, titles: Mapping[str, str]
) -> None:
    """A disc for each layer, with an area in proportion to its samples."""
    for y, (task, kind, n) in enumerate(rows.select("task", "kind", "n_handover").rows()):
        own = samples.filter(task=task, kind=kind).drop_nulls("handover")
        for i, (name, (_, colour)) in enumerate(_ONSETS.items()):
            layers, counts = np.unique(own[name].drop_nulls(), return_counts=True)
            level = np.full(len(layers), y + (i - 1) * 0.27)
            areas = (110 if theme.has_width() else 200) * counts / n
            axes.scatter(layers, level, areas, colour, alpha=0.8, linewidth=0)
    _task_rows(axes, rows, "n_handover", titles)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="(b) Each sample's onset", xlabel="Layer", xlim=(-1, rows["n_layers"][0]))


def _moves(axes: Axes, rows: pl.DataFrame, titles: Mapping[str, str]) -> None:
    if not rows["n_redrawn"].sum():
        theme.say_empty(axes, "No sample was tried with a second twin (n = 0).")
        return
    for i, (name, (_, colour)) in enumerate(_ONSETS.items()):
        y = np.arange(rows.height) + (i - 1) * 0.27
        axes.hlines(y, *interval(rows, f"{name}_moves"), color=colour)
        axes.plot(column(rows, f"{name}_moves"), y, "o", color=colour)
    _task_rows(axes, rows, "n_redrawn", titles)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title="(c) Moves with another twin", xlabel="Samples", xlim=(-0.03, 1.03))


def _task_rows(axes: Axes, rows: pl.DataFrame, count: str, titles: Mapping[str, str]) -> None:
    label_rows(axes, [f"{titles[task]}\nn={n}" for task, n in rows.select("task", count).rows()])


def _heat_map(axes: Axes, rows: pl.DataFrame, across: str, value: str, limit: float) -> None:
    grid = rows.pivot(across, index="layer", values=value).sort("layer").drop("layer")
    image = axes.imshow(
        grid.to_numpy(), cmap=theme.EFFECTS, vmin=-limit, vmax=limit, aspect="auto", origin="lower"
    )
    axes.figure.colorbar(image, ax=axes, label="" if theme.is_narrow() else "Effect")
    axes.set_ylabel("Layer")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _token_map(axes: Axes, rows: pl.DataFrame) -> None:
    if rows["note"][0]:
        theme.say_empty(axes, textwrap.fill(rows["note"][0], 40))
        return
    _heat_map(axes, rows, "position", "effect", 1)
    positions = rows["position"].unique(maintain_order=True)
    axes.set_xticks(range(len(positions)), positions, rotation=40, ha="right")
    axes.set_title(f"Effect by token (n={rows['n'].to_numpy().max()})")


def _heads(heat: Axes, curves: Mapping[str, Axes], rows: pl.DataFrame) -> None:
    if rows["note"][0]:
        theme.say_empty(heat, textwrap.fill(rows["note"][0], 40))
        for axes in curves.values():
            axes.set_axis_off()
        return
    limit = np.abs(column(rows, "chosen_effect")).max()
    _heat_map(heat, rows.sort("head"), "head", "chosen_effect", limit)
    heat.set(title=f"Effect by head, first half (n={rows['n_chosen'][0]})", xlabel="Head")
    heat.xaxis.set_major_locator(MaxNLocator(integer=True))
    top = rows.filter(pl.col("n") > 0)
    names = [f"{layer}.{head}" for layer, head in top.select("layer", "head").rows()]
    for measure, axes in curves.items():
        for arm, (label, colour) in _ARMS.items():
            curve(axes, top, "rank", f"{arm}_{measure}", colour, label)
        axes.set_xticks(top["rank"], names, rotation=90 * (top.height > 6))
        axes.set_xlabel("Top heads, added in turn")
        axes.update_datalim([(1, 0), (1, 1)])
        axes.autoscale_view()
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    curves["restored"].set(title=f"Restored, other half (n={top['n'][0]})", ylabel="Of the shift")
    curves["lost"].set_title("Lost when mean-ablated")
