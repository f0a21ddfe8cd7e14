"""Every model in one picture (Figures 3, 7a, 12 and 14)."""

import itertools

import numpy as np
import polars as pl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.stats import norm

from brewlens.core.task import POOLED
from brewlens.figures import marks, theme
from brewlens.figures.marks import key, numbers
from brewlens.outcomes.taxonomy import BREWING_OUTCOMES

GREY = theme.CONTROL_COLOUR
#: The range of Δ/L over the paper's 16 models (§4.2).
PUBLISHED_BAND = (0.24, 0.42)
_KERNEL_DEPTH = 0.04
_CONTOUR_POINTS = 20


def brewing_by_model(comparison: pl.DataFrame, outcomes: pl.DataFrame) -> Figure:
    """Figure 3: where each model's FJC lies, and how long it brews. Tasks are pooled."""
    fjc = comparison.filter(task=POOLED, metric="fjc_norm")
    brewing = comparison.filter(task=POOLED, metric="delta_brew_norm")
    figure = theme.canvas(9.5, 1.3 + 0.36 * fjc.height)
    left, right = figure.subplots(1, 2, sharey=True)
    palette = marks.colours(marks.family_of(fjc))
    colours, rows = [palette[family] for family in marks.family_of(fjc)], np.arange(fjc.height)
    for row, model in enumerate(fjc["model"]):
        _ridge(left, row, outcomes.filter(model=model).drop_nulls("fjc"), colours[row])
    right.axvspan(*PUBLISHED_BAND, color=theme.PUBLISHED, alpha=0.2, linewidth=0)
    for axes, frame in ((left, fjc), (right, brewing)):
        axes.hlines(rows, *numbers(frame, "null_low", "null_high"), GREY, lw=7, alpha=0.35)
        axes.plot(*numbers(frame, "null_mean"), rows, "|", color=GREY, markersize=9)
        axes.hlines(rows, *numbers(frame, "ci_low", "ci_high"), "black", lw=1)
        axes.scatter(*numbers(frame, "value"), rows, c=colours, s=22, edgecolors="black", zorder=3)
        marks.note_few(axes, marks.column(frame, "value"), rows, marks.column(frame, "n"), "black")
    marks.label_rows(left, fjc["model"].to_list())
    left.set(title="(a) First joint-correct layer", xlabel="FJC / L", xlim=(0, 1))
    right.set(title="(b) Brewing duration", xlabel="(FJC − FPCL) / L", xlim=(0, None))
    keys = [
        key("Mean, 95% interval", "black", "o", "-", markerfacecolor="white"),
        Patch(color=GREY, alpha=0.35, label="Permutation null, 95% band"),
        Patch(color=theme.PUBLISHED, alpha=0.2, label="Published range of the paper's 16 models"),
    ]
    theme.legend(figure, keys)
    return figure


def _ridge(axes: Axes, row: int, samples: pl.DataFrame, colour: str) -> None:
    if samples.is_empty():
        axes.text(0.5, row, "no FJC", ha="center", va="center", color=GREY)
        return
    depths, counts = np.unique(samples["fjc"] / samples["n_layers"], return_counts=True)
    grid = np.linspace(0, 1, 201)
    # Mirrored at 0, where many samples lie, so that their mass stays in the picture.
    density = sum(norm.pdf(grid[:, None], at, _KERNEL_DEPTH) @ counts for at in (depths, -depths))
    top = row + 0.3 - 0.85 * density / np.max(density)
    axes.fill_between(grid, row + 0.3, top, color=colour, alpha=0.45, linewidth=0)


def outcomes_by_model(comparison: pl.DataFrame) -> Figure:
    """Figure 7a: each model's shares over all tasks, above those of its null."""
    pooled = comparison.filter(task=POOLED)
    missing = pooled.filter(metric="no_brewing_pct")
    figure, rows = theme.canvas(9.5, 1.4 + 0.42 * missing.height), np.arange(missing.height)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3.5, 1])
    for column, shift, height, alpha in (("value", -0.12, 0.52, 1), ("null_mean", 0.26, 0.2, 0.5)):
        style, start = {"height": height, "alpha": alpha, "linewidth": 0}, np.zeros(len(rows))
        for outcome in BREWING_OUTCOMES:
            share = pooled.filter(metric=f"{outcome}_pct")[column].fill_null(0).to_numpy()
            bars = left.barh(
                rows + shift, share, left=start, color=theme.OUTCOME_COLOURS[outcome], **style
            )
            if column == "value":
                least = 12 if theme.is_narrow() else 4
                labels = [f"{part:.0f}" if part >= least else "" for part in share]
                left.bar_label(bars, labels, label_type="center", fontsize="small")
            start = start + share
        colour = theme.OUTCOME_COLOURS["no_brewing"]
        right.barh(rows + shift, *numbers(missing, column), color=colour, **style)
    brewing = pooled.filter(metric="resolved_pct").select("model", "n")
    names = [f"{model} (n = {n})" if n < marks.FEW else model for model, n in brewing.rows()]
    marks.label_rows(left, names)
    left.set(xlabel="% of the samples that brew", xlim=(0, 100))
    left.set_title("Outcomes, tasks pooled (thin pale bar: permutation null)")
    right.set(title="No brewing", xlabel="% of all samples", xlim=(0, None))
    theme.legend(figure, marks.outcome_key())
    return figure


def resolved_against_base(differences: pl.DataFrame) -> Figure:
    """Figure 12, with a panel for each pair."""
    resolved = differences.filter(pl.col("metric").str.starts_with("resolved_pct"))
    pairs = resolved.partition_by("model", "base", as_dict=True)
    height = 1.0 + 0.26 * resolved["task"].n_unique()
    figure, panels = theme.panels(len(pairs), 2, (4.6, height), sharey=True, least=3.5)
    for axes, ((model, base), pair) in zip(panels, pairs.items(), strict=True):
        rows = np.arange(pair.height)
        gap, low, high = numbers(pair, "difference", "ci_low", "ci_high")
        axes.barh(rows, gap, 0.65, color=marks.sign_colours(gap), linewidth=0)
        axes.hlines(rows, low, high, "black", lw=1)
        axes.plot(*numbers(pair, "null_difference"), rows, "D", color=GREY, mec="white", ms=5)
        axes.axvline(0, color="black", linewidth=0.6)
        titles = ["Mean of tasks" if t == POOLED else marks.task_title(t) for t in pair["task"]]
        marks.label_rows(axes, titles)
        axes.set(title=f"{model}\nminus {base}", xlabel="Resolved, percentage points")
        axes.use_sticky_edges = False
        if axes is not panels[0]:
            axes.sharex(panels[0])
    panels[0].autoscale(axis="x")
    keys = [
        key("95% paired interval", "black", line="-"),
        key("Difference of the nulls", GREY, "D"),
    ]
    theme.legend(figure, keys)
    return figure


def onset_and_resolution(comparison: pl.DataFrame, correlations: pl.DataFrame) -> Figure:
    """Figure 14: a point for each model and task, and beside it the same for their nulls."""
    by_task = comparison.filter(pl.col("task") != POOLED)
    points = by_task.filter(metric="fpcl_norm").join(
        by_task.filter(metric="resolved_pct"),
        on=["model", "task"],
        suffix="_y",
        maintain_order="left",
    )
    points = points.with_columns(marks.family_of(points))
    palette = marks.colours(points["family"])
    shapes = dict(zip(points["task"].unique(maintain_order=True), itertools.cycle(marks.MARKERS)))
    figure, (left, right) = theme.panels(2, size=(4.6, 3.4), sharey=True)
    right.sharex(left)
    fit = correlations.row(0, named=True)
    for axes, column, title, r in (
        (left, "value", "Measured", fit["r"]),
        (right, "null_mean", "Permutation null", fit["null_r"]),
    ):
        for (family, task), part in points.group_by("family", "task", maintain_order=True):
            x, y = numbers(part, column, f"{column}_y")
            axes.scatter(x, y, 24, palette[family], marker=shapes[task], linewidths=0, zorder=3)
            marks.note_few(axes, x, y, marks.column(part, "n"), palette[family])
        x, y = numbers(points.drop_nulls([column, f"{column}_y"]), column, f"{column}_y")
        if len(x) >= _CONTOUR_POINTS and r is not None and abs(r) < 0.999:
            bounds = ((0, 1), (0, 100))
            sns.kdeplot(x=x, y=y, ax=axes, levels=5, color="#CCCCCC", linewidths=0.7, clip=bounds)
        found = "too few distinct points for r" if r is None else f"r = {r:.2f}, n = {len(x)}"
        axes.set(title=f"{title} ({found})", xlabel="Mean FPCL / L")
    left.set(ylabel="Resolved, % of the samples that brew")
    keys = [key(family, colour, line="-", linewidth=4) for family, colour in palette.items()]
    keys += [key(marks.task_title(task), "#444444", shape, mew=0) for task, shape in shapes.items()]
    theme.legend(figure, keys)
    return figure
