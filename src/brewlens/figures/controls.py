"""The outcome numbers beside their permutation null, and under other thresholds."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from brewlens.core.task import POOLED, Task
from brewlens.figures import theme
from brewlens.figures.marks import FEW, column, interval, key, label_rows
from brewlens.outcomes.taxonomy import OUTCOMES

_INK, _NULL = "#222222", "#D5D5D5"
_DEPTHS = {
    "fpcl_norm": "FPCL",
    "fjc_norm": "FJC",
    "csd_onset_norm": "CSD's own onset",
    "stable_probe_onset_norm": "Stable probe onset",
    "stable_csd_onset_norm": "Stable CSD onset",
    "delta_brew_norm": "Brewing: FJC − FPCL",
    "onset_gap_norm": "CSD's onset − FPCL",
    "stable_gap_norm": "Stable CSD − stable probe",
}
_THRESHOLDS = {
    "misresolved_confidence": "Misresolved confidence",
    "tail_fraction": "Start of the tail window, fraction of depth",
    "probe_confidence": "Confidence required of the probe",
}


def outcome_controls(model: str, statistics: pl.DataFrame, tasks: Sequence[Task]) -> Figure:
    """Every share, onset and duration of one model against its null, task by task."""
    names = {task.name: textwrap.shorten(task.title, 28) for task in tasks}
    names |= {POOLED: "All tasks"} if len(tasks) > 1 else {}
    whole = statistics.filter(pl.col("dimension").is_null(), pl.col("task").is_in(list(names)))
    count, columns = len(OUTCOMES) + len(_DEPTHS), theme.columns_for(5, 1.1, labels=1)
    height = 0.9 + (0.16 if theme.has_width() else 0.2) * len(names)
    figure = theme.canvas(11, math.ceil(count / columns) * height + 0.4)
    figure.suptitle(f"{model}: measured values against permuted answers")
    panels = theme.grid(figure, count, columns, sharey=True)
    for axes, outcome in zip(panels, OUTCOMES, strict=False):
        _forest(axes, whole.filter(metric=f"{outcome}_pct"), theme.OUTCOME_COLOURS[outcome])
        of = "all" if outcome == "no_brewing" else "brewing"
        axes.set(title=theme.outcome_name(outcome), xlabel=f"% of {of} samples")
    for axes, (metric, title) in zip(panels[5:], _DEPTHS.items(), strict=False):
        _forest(axes, whole.filter(metric=metric), _INK)
        axes.set(title=title, xlabel="Fraction of depth")
        if "gap" in metric:
            axes.axvline(0, color=theme.CONTROL_COLOUR, linestyle=":", linewidth=1)
    label_rows(panels[0], list(names.values()))
    keys = [
        key("Distinguishable from the null", _INK, "o"),
        key("Not distinguishable", _INK, "o", mfc="white"),
        key("95% interval over samples", _INK, line="-", linewidth=2.5),
        key("95% interval over programs", _INK, "|", "-", linewidth=0.8),
        Patch(color=_NULL, label="95% of permutations, and their mean"),
    ]
    theme.legend(figure, keys)
    return figure


def _forest(axes: Axes, rows: pl.DataFrame, colour: str) -> None:
    y = np.arange(rows.height)
    low, high = interval(rows, "null")
    axes.use_sticky_edges = False
    axes.locator_params(axis="x", nbins=4)
    axes.barh(y, high - low, 0.75, low, color=_NULL, linewidth=0)
    axes.vlines(column(rows, "null_mean"), y - 0.375, y + 0.375, theme.CONTROL_COLOUR, lw=1)
    axes.hlines(y, *interval(rows, "ci"), colors=colour, linewidth=2.5)
    ends = interval(rows, "program_ci")
    axes.plot(ends, [y, y], color=colour, linewidth=0.8, marker="|", markeredgewidth=0.8)
    faces = [colour if differs else "white" for differs in rows["distinguishable"]]
    axes.scatter(column(rows, "value"), y, 20, faces, edgecolors=colour, zorder=3)
    if few := [(place, n) for place, n in enumerate(rows["n"]) if n < FEW]:
        left, right = axes.get_xlim()
        axes.set_xlim(left, right + (0.8 if theme.has_width() else 0.35) * (right - left))
    for place, n in few:
        where = axes.get_yaxis_transform()
        axes.text(1, place, f"n = {n}", transform=where, ha="right", va="center", size="small")


def threshold_curves(sweeps: pl.DataFrame, spreads: pl.DataFrame) -> Figure:
    """Outcome shares, pooled over models and tasks, as each threshold moves (E.2)."""
    figure, panels = theme.panels(len(_THRESHOLDS), size=(3.3, 2.8), sharey=True)
    for axes, (threshold, label) in zip(panels, _THRESHOLDS.items(), strict=True):
        rows = sweeps.filter(model=POOLED, task=POOLED, threshold=threshold)
        window = spreads.filter(threshold=threshold)["window_low", "window_high"].row(0)
        for outcome, marker in zip(OUTCOMES, "os^Dx", strict=True):
            colour, name = theme.OUTCOME_COLOURS[outcome], theme.outcome_name(outcome)
            shares = column(rows, f"{outcome}_pct")
            axes.plot(rows["setting"], shares, color=colour, marker=marker, ms=3, label=name)
        configured = rows.filter("configured")["setting"].item()
        axes.axvline(configured, color="black", linestyle=":", label="This run's setting")
        axes.axvspan(*window, color="#EEEEEE", zorder=0, label="Window of Table 7")
        axes.set_xlabel(label)
        if theme.starts_row(axes):
            axes.set_ylabel("% of brewing samples\n(No brewing: % of all)")
    panels[0].set_ylim(0, None)
    return theme.finished(figure, "Outcomes under other thresholds, all models and tasks together")
