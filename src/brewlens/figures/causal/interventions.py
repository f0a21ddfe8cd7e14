"""Figure 8: patching, skipping and re-injection, each with its sham arms."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from brewlens.core.task import POOLED
from brewlens.figures import theme
from brewlens.figures.marks import column, curve, task_title, whiskers, with_blanks

#: A shade for each way to put a state in, by its mode and alpha.
_Colours = Mapping[tuple[Any, ...], Any]
_SHAMS: dict[str, tuple[str, dict[str, Any]]] = {
    "none": ("No edit", {"marker": "_", "markersize": 9, "markeredgewidth": 1.6}),
    "random_donor": ("Random donor", {"marker": "x", "markersize": 4}),
    "scale_only": ("Scaling only", {"marker": "o", "markersize": 4, "markerfacecolor": "white"}),
    "chance": (
        "Luck in picking the layer",
        {"marker": "D", "markersize": 5, "markerfacecolor": "#BBBBBB", "mew": 0.5, "zorder": 1.9},
    ),
}
_HEADING: dict[str, Any] = {"fontweight": "bold", "size": "medium"}
_SUBSET = (
    "* Only the samples that got every edit, so that all edits are compared on one mix of tasks. "
    "A task's main edit also ran on further samples, and so can have a larger n than this."
)


def interventions_figure(
    model: str, patching: pl.DataFrame, skipping: pl.DataFrame, reinjection: pl.DataFrame
) -> Figure:
    """From one model's rows of `patching_flips`, `skipping_rescue` and `reinjection_rescue`."""
    title = f"Causal interventions: {model}"
    if "note" in patching.columns and not patching["note"].has_nulls():
        return theme.titled_blank(title, patching["note"][0])
    patching, skipping, reinjection = map(_with_chance, (patching, skipping, reinjection))
    tasks = patching["task"].unique(maintain_order=True).to_list()
    shown = tasks if len(tasks) > 2 else tasks[:1]  # One task pooled is that task again.
    names = [task_title(task) for task in shown]
    subset = POOLED in shown and any(map(_pools_fewer, (patching, skipping, reinjection)))
    if subset:
        names[shown.index(POOLED)] = "Pooled subset*"
    width, narrow = theme.room(max(9.0, 1.7 * len(shown))), theme.is_narrow()
    heat = 1.0 + 0.33 * len(shown)
    heights = [heat + 1.7, 3.5, 3.5] if narrow else [max(heat, 3), 2.9, 2.9]
    figure = theme.canvas(width, sum(heights) + 0.3 + 0.5 * subset)
    figure.suptitle(title)
    parts = figure.subfigures(3 + subset, 1, squeeze=False, height_ratios=heights + [0.5] * subset)
    top, middle, bottom, *note = parts.flat
    named = dict(zip(shown, names, strict=True))
    _patching(top, patching.filter(outcome="all", decoding="vocabulary"), named)
    ways = pl.concat(own.select("mode", "alpha") for own in (skipping, reinjection))
    ways = ways.unique(maintain_order=True)
    shades = colormaps["Purples"](np.linspace(0.33, 0.78, ways.height))
    colours = dict(zip(ways.rows(), shades, strict=True))
    _rescue(middle, skipping, named, colours, "overprocessed", "(b) Layer skipping: the FJC state")
    _rescue(bottom, reinjection, named, colours, "unresolved", "(c) Re-injection: the FPCL state")
    for part in note:
        part.text(0.02, 0.5, textwrap.fill(_SUBSET, int(16 * width)), va="center", size="small")
    theme.legend(figure)
    return figure


def _pools_fewer(table: pl.DataFrame) -> bool:
    """Whether the rows that pool the tasks leave out samples that the tasks' own rows count."""
    pooled = pl.col("task") == POOLED
    return table.filter(pooled)["n"].sum() < table.filter(~pooled)["n"].sum()


def _sham_style(style: Mapping[str, Any]) -> dict[str, Any]:
    """A sham's marker, which must not be wider than a bar."""
    return {**style, "markersize": style["markersize"] * (0.65 if theme.has_width() else 1)}


def _with_chance(table: pl.DataFrame) -> pl.DataFrame:
    """Add the rate that selection alone would give: the treatment leads it by `vs_selection`."""
    chance = pl.col("random_donor_rate") + pl.col("selection_gain")
    return with_blanks(table, "selection_gain").with_columns(chance_rate=chance)


def _patching(part: SubFigure, rows: pl.DataFrame, tasks: Mapping[str, str]) -> None:
    part.suptitle("(a) Patching: a state into a prompt without code", **_HEADING)
    if not rows["n"].sum():
        theme.say_empty(part.subplots(), "No sample has an FJC with a layer at these offsets.")
        return
    if theme.is_narrow():
        heat, lines = part.subplots(2, 1, height_ratios=(0.33 * len(tasks), 1.1))
    else:
        heat, lines = part.subplots(1, 2, width_ratios=(3, 2))
    cells = pl.concat(rows.filter(task=task).sort("offset") for task in tasks)
    rates = column(cells, "rate").reshape(len(tasks), -1)
    top = max(0.2, np.nanmax(rates))
    heat.imshow(rates, cmap=theme.HEATMAP, vmin=0, vmax=top, aspect="auto")
    for ((row, place), rate), n in zip(np.ndenumerate(rates), cells["n"], strict=True):
        text = f"{rate:.0%}\nn={n}" if n else "n=0"
        colour = "white" if rate < 0.6 * top else "black"
        heat.text(place, row, text, ha="center", va="center", color=colour, size="small")
    pooled = rows.filter(task=POOLED).sort("offset")
    heat.set_xticks(range(pooled.height), pooled["target"])
    heat.set_yticks(range(len(tasks)), tasks.values())
    heat.set_title("Output is the answer")

    curve(lines, pooled, "offset", "rate", theme.MEASURED, "Own state")
    for sham in ("none", "random_donor", "chance"):
        label, style = _SHAMS[sham]
        control = column(pooled, f"{sham}_rate")
        if not np.isnan(control).all():
            lines.plot(
                pooled["offset"], control, ":", color="black", label=label, **_sham_style(style)
            )
    lines.set_xticks(pooled["offset"], [f"{offset:+d}" for offset in pooled["offset"]])
    lines.set(xlabel="Patched layer − FJC", ylabel="Output is the answer")
    lines.set_title(tasks.get(POOLED, next(iter(tasks.values()))))
    lines.set_ylim(bottom=-0.04 * lines.get_ylim()[1])  # Keeps a sham at zero off the axis.
    lines.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _rescue(
    part: SubFigure,
    table: pl.DataFrame,
    tasks: Mapping[str, str],
    colours: _Colours,
    outcome: str,
    title: str,
) -> None:
    run = table.filter(pl.col("n") > 0)
    target = (table if run.is_empty() else run)["target"][0]
    part.suptitle(f"{title} into {'the last layer' if target == 'final' else target}", **_HEADING)
    rows = table.filter(pl.col("task").is_in(list(tasks)), target=target, decoding="answers")
    grid = theme.grid(part, 2, 1 if theme.is_narrow() else 2)
    for axes, name in zip(grid, (outcome, "resolved"), strict=True):
        own = rows.filter(outcome=name)
        kind = "samples" if name == outcome else "controls"
        axes.set_title(f"{theme.outcome_name(name)} {kind} (n above the bars)")
        if not own["n"].sum():
            theme.say_empty(axes, "No such sample can take this edit (n = 0).")
            continue
        _bars(axes, own, tasks, colours)
    if theme.is_narrow() and grid[1].axison:
        grid[0].tick_params(labelbottom=False)


def _bars(axes: Axes, rows: pl.DataFrame, tasks: Mapping[str, str], colours: _Colours) -> None:
    modes = rows.partition_by("mode", "alpha")
    width = 0.84 / len(modes)
    for i, own in enumerate(modes):
        x = np.arange(len(tasks)) + (i - (len(modes) - 1) / 2) * width
        mode, alpha = own["mode"][0], own["alpha"][0]
        name = f"Blend α={alpha:g}" if mode == "blend" else mode.replace("_", "-").capitalize()
        axes.bar(x, column(own, "rate"), width, color=colours[mode, alpha], label=name, linewidth=0)
        whiskers(axes, x, own, "rate")
        for sham, (label, style) in _SHAMS.items():
            rate = column(own, f"{sham}_rate")
            if not np.isnan(rate).all():
                axes.plot(
                    x, rate, linestyle="none", color="black", label=label, **_sham_style(style)
                )
    # The main edit has more samples than the others.
    for place, counts in enumerate(zip(*(own["n"] for own in modes), strict=True)):
        span = "–".join(map(str, sorted({min(counts), max(counts)})))
        axes.text(place, 1.06, span, ha="center", va="bottom", size="small")
    axes.set_xticks(
        range(len(tasks)), [textwrap.fill(name, 11) for name in tasks.values()], size="small"
    )
    axes.set_yticks(np.linspace(0, 1, 3 if theme.is_narrow() else 6))
    axes.set(ylabel="Right after the edit", ylim=(-0.04, 1.22), xlim=(-0.6, len(tasks) - 0.4))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
