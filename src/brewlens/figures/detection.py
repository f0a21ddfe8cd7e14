"""Figure 9, and the signals and controls behind ground-truth-free detection."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brewlens.core.task import POOLED
from brewlens.figures import theme
from brewlens.figures.marks import FEW, note_few, task_title
from brewlens.outcomes.taxonomy import tail_window

_SIGNALS = {
    "csd_entropy": "CSD entropy (nats)",
    "probe_entropy": "Probe entropy (nats)",
    "divergence": "Probe–CSD divergence (nats)",
    "agreement": "Argmax agreement",
    "csd_flux": "Information flux (nats/layer)",
    "divergence_velocity": "Divergence velocity (nats/layer)",
}
_OVERPROCESSING = {
    "confidence_drop": "Confidence drop",
    "entropy_rise": "Entropy rise",
    "overprocessing": "Combined score",
}
_DISCRIMINANTS = {
    "rho": "ρ: Resolved vs rest",
    "mu": "μ: Misresolved vs Resolved + Overprocessed",
    "omega": "ω: Overprocessed vs Unresolved",
    "s_hat": "ŝ: No brewing vs Unresolved",
}
_ACCURACIES = {"fjc_exists": "Does FJC exist? (§3.4)", "five_class_rule": "Five-class rule (G.4)"}
_LENS_SETS = {"dual": "Both lenses", "probe_only": "Probe only", "csd_only": "CSD only"}


def signal_figure(signals: pl.DataFrame, model: str) -> Figure:
    """One model's mean layer signals by outcome, over all tasks."""
    n = pl.col("n")
    means = (
        signals.filter(model=model)
        .group_by("outcome", "layer")
        .agg(n.sum(), *((pl.col(name) * n).sum() / n.sum() for name in _SIGNALS))
        .sort("layer")
    )
    tail = tail_window(means["layer"].n_unique())
    figure, grid = theme.panels(len(_SIGNALS))
    for axes, (name, label) in zip(grid, _SIGNALS.items(), strict=True):
        for outcome, colour in theme.OUTCOME_COLOURS.items():
            rows = means.filter(outcome=outcome)
            count = rows["n"][0] if rows.height else 0
            text = f"{theme.outcome_name(outcome)} (n={count:,})"
            # A mean of a handful swings most, and would otherwise draw the eye.
            line, alpha = (":", 0.6) if count < FEW else (".-", 1)
            axes.plot(rows["layer"], rows[name], line, c=colour, alpha=alpha, ms=3, label=text)
            if count:
                peak = rows.row(rows[name].arg_max() or 0, named=True)
                note_few(axes, [peak["layer"]], [peak[name]], [count], colour)
        axes.axvspan(tail.start - 0.5, tail.stop - 0.5, color="0.93", zorder=0, label="Tail window")
        axes.set(xlabel="Layer", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return theme.finished(figure, f"{model}: signals that need no answer")


def overprocessing_figure(auc: pl.DataFrame, model: str) -> Figure:
    """Figure 9a for one model, with its tasks pooled in the last row."""
    rows = (
        auc.filter(model=model)
        .drop_nulls("score")
        .sort(pl.col("task") == POOLED, maintain_order=True)
    )
    figure, grid = _rows_figure(rows, "task", len(_OVERPROCESSING))
    for axes, (score, title) in zip(grid, _OVERPROCESSING.items(), strict=True):
        _auc_panel(axes, rows.filter(score=score), title)
    return theme.finished(figure, f"{model}: telling Overprocessed from Resolved")


def discriminant_figure(auc: pl.DataFrame) -> Figure:
    """Table 31's discriminants for each model, beside their nulls."""
    rows = _by_model(auc)
    figure, grid = _rows_figure(rows, "model", len(_DISCRIMINANTS), columns=2)
    for axes, (score, title) in zip(grid, _DISCRIMINANTS.items(), strict=True):
        _auc_panel(axes, rows.filter(score=score), title)
    return theme.finished(figure, "The four discriminants, over all tasks")


def accuracy_figure(accuracy: pl.DataFrame) -> Figure:
    """Figure 9b: each model's accuracy, beside always guessing its commonest class."""
    rows = _by_model(accuracy)
    figure, grid = _rows_figure(rows, "model", len(_ACCURACIES))
    for axes, (detector, title) in zip(grid, _ACCURACIES.items(), strict=True):
        part = rows.filter(detector=detector)
        _estimates(axes, part, "accuracy", "Measured")
        _control(axes, part["majority"], "Always the commonest class", "x")
        axes.set(title=title, xlabel="Accuracy")
    return theme.finished(figure, "Classifying without the answer, tasks pooled")


def lens_figure(lenses: pl.DataFrame) -> Figure:
    """Table 33 for each model."""
    rows = _by_model(lenses)
    metrics = {
        "resolved_auc": "Pooled AUC, Resolved vs rest",
        "mean_auc": "Mean AUC over tasks",
        "balanced_accuracy": "Balanced accuracy, four outcomes",
    }
    colours = {
        "dual": theme.MEASURED,
        **{f"{lens}_only": c for lens, c in theme.LENS_COLOURS.items()},
    }
    figure, grid = _rows_figure(rows, "model", len(metrics))
    for axes, (metric, label) in zip(grid, metrics.items(), strict=True):
        for shift, (name, text) in zip((-0.2, 0, 0.2), _LENS_SETS.items(), strict=True):
            values = rows.filter(lens_set=name)[metric].to_numpy()
            axes.plot(values, np.arange(len(values)) + shift, "o", color=colours[name], label=text)
        _control(axes, rows.filter(lens_set="shuffled")[metric], "Outcomes shuffled", "x")
        _say_blanks(axes, rows.filter(lens_set="dual"), metric, "too few classes to train on")
        axes.set(xlabel=label)
    return theme.finished(figure, "Leaving one lens out, scored on held-out folds")


def _by_model(table: pl.DataFrame) -> pl.DataFrame:
    """The rows that pool tasks. The one that pools models comes last, if there are several."""
    rows = table.filter(task=POOLED).sort(pl.col("model") == POOLED, maintain_order=True)
    return rows if rows["model"].n_unique() > 2 else rows.filter(pl.col("model") != POOLED)


def _rows_figure(
    rows: pl.DataFrame, column: str, count: int, columns: int = 3
) -> tuple[Figure, list[Axes]]:
    """Panels that have one row for each value of `column`, and run from 0 to 1."""
    names = rows[column].unique(maintain_order=True).to_list()
    width = max(3.8, 3.4 + 0.08 * max(map(len, names)) / min(count, columns))
    size = width, 1.0 + (0.22 if theme.has_width() else 0.27) * len(names)
    least = 2.0 if len(names) > 8 else 2.6  # Long lists, one under the other, would fill pages.
    figure, grid = theme.panels(count, columns, size, sharey=True, least=least)
    for axes in grid:
        axes.set_yticks(range(len(names)), map(task_title, names) if column == "task" else names)
        axes.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.5, -0.5))
        axes.grid(axis="y", color="0.93")
    return figure, grid


def _auc_panel(axes: Axes, rows: pl.DataFrame, title: str) -> None:
    _estimates(axes, rows, "auc", "AUC of pooled samples")
    means = rows.select(pl.when(pl.col("n_averaged") > 1).then("mean_auc")).to_series()
    if means.count():
        below, label = np.arange(rows.height) + 0.2, "Mean AUC over tasks"
        axes.plot(means.to_numpy(), below, "^", color=theme.MEASURED, mfc="white", label=label)
    rarer = rows.select(pl.min_horizontal("n_positive", "n_negative")).to_series().to_numpy()
    note_few(axes, rows["auc"].to_numpy(), np.arange(rows.height), rarer, theme.MEASURED)
    _control(axes, rows["null_outcomes_within"], "Outcomes shuffled", "x")
    _control(axes, rows["null_answers"], "Answers shuffled", "D")
    axes.axvline(0.5, color=theme.CONTROL_COLOUR, linestyle=":", linewidth=0.8, zorder=1)
    axes.set(title=title, xlabel="AUC")


def _estimates(axes: Axes, rows: pl.DataFrame, column: str, name: str) -> None:
    place, colour = np.arange(rows.height), theme.MEASURED
    axes.hlines(place, rows["low"].to_numpy(), rows["high"].to_numpy(), color=colour)
    values, bounded = rows[column].to_numpy(), rows["low"].is_finite().fill_null(False).to_numpy()
    label = f"{name}, 95% interval"
    axes.plot(np.where(bounded, values, np.nan), place, "o", color=colour, label=label)
    # Pale, so that a handful of samples does not pass for a precise result.
    if np.isfinite(alone := np.where(bounded, np.nan, values)).any():
        axes.plot(alone, place, "o", color=colour, alpha=0.3, label="Too few for an interval")
    _say_blanks(axes, rows, column)


def _control(axes: Axes, values: pl.Series, label: str, marker: str) -> None:
    place, colour = np.arange(len(values)), theme.CONTROL_COLOUR
    axes.plot(values.to_numpy(), place, marker, label=label, color=colour, mfc="none", mew=1.1)


def _say_blanks(axes: Axes, rows: pl.DataFrame, column: str, reason: str | None = None) -> None:
    box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for place, (value, note) in enumerate(rows.select(column, "note").iter_rows()):
        if value is None:
            said = axes.text(0.5, place, reason or note, ha="center", va="center", bbox=box)
            said.set(size="small", wrap=True, in_layout=False)
