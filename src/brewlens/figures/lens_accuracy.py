"""Accuracy by layer, with the controls that a probe has to beat."""

import textwrap
from collections.abc import Iterator, Mapping
from itertools import product

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.analysis.lens_accuracy import EARLY_DEPTH
from brewlens.figures import theme
from brewlens.figures.marks import has_values
from brewlens.lenses.catalogue import LENS_NAMES

#: What `accuracy_figure` is drawn from.
TABLES = ("lens_accuracy", "lens_bands", "lens_onsets")
_PROBE = theme.LENS_COLOURS["probe"]
#: Column -> label, colour and line style.
_LINES = {
    "ngram": ("Text n-grams", "#555555", "--"),
    "majority": ("Majority per configuration", theme.CONTROL_COLOUR, "-."),
    "shuffled": ("Probe on shuffled labels", "#BBBBBB", "-"),
    "chance": ("Chance", theme.CONTROL_COLOUR, ":"),
    "probe_seen": ("Accuracy, program seen in training", theme.PALETTE[0], "-"),
    "probe_unseen": ("Accuracy, unseen program", theme.PALETTE[4], "-"),
    "probe_confidence": ("Mean probability of the true answer", _PROBE, "--"),
}
#: What is drawn besides for a task with open answers: each panel's title and axis label.
_OPEN = {
    "rank": ("The answer's first token", "Median rank in the vocabulary"),
    "log_prob": ("The whole answer", "Mean log-probability"),
}


def accuracy_figure(
    accuracy: pl.DataFrame,
    titles: Mapping[str, str],
    bands: pl.DataFrame | None = None,
    onsets: pl.DataFrame | None = None,
) -> Figure:
    """Each lens's accuracy by layer, from one model's rows of TABLES, for the tasks in `titles`.

    `bands` and `onsets` add the nulls that the findings use, and the layer where CSD beats its own.
    """
    # A task with open answers gets a row of panels, and those come first to keep the rows whole.
    open_tasks = [
        task for task in titles if has_values(accuracy.filter(task=task), "logit_lens_rank")
    ]
    titles = {task: titles[task] for task in (*open_tasks, *titles)}
    extra = len(_OPEN) * len(open_tasks)
    # Such a row stays whole: three panels, or where those do not fit, one under the other.
    least = 2.0 + 0.9 * bool(open_tasks)
    figure, grid = theme.panels(len(titles) + extra, sharey=not open_tasks, least=least)
    beside = [grid.pop(1 + index // len(_OPEN)) for index in range(extra)]
    for axes, rows in _tasks(grid, accuracy, titles, "Held-out accuracy"):
        for lens, name in LENS_NAMES.items():
            colour = theme.LENS_COLOURS[lens]
            if has_values(rows, lens):
                axes.plot(rows["layer"], rows[lens], c=colour, label=name, zorder=3)
                low, high = rows[f"{lens}_low"].to_numpy(), rows[f"{lens}_high"].to_numpy()
                axes.fill_between(rows["layer"], low, high, color=colour, alpha=0.12, linewidth=0)
            if has_values(rows, first := f"{lens}_first_token"):
                curve, label = (rows["layer"], rows[first]), f"{name}, first token"
                axes.plot(*curve, "o--", c=colour, lw=0.8, ms=2.5, mfc="white", label=label)
        if bands is not None and onsets is not None:
            _nulls(axes, *(table.filter(task=rows["task"][0]) for table in (bands, onsets)))
        _lines(axes, rows, "shuffled", "ngram", "majority", "chance")
    for axes, (task, measure) in zip(beside, product(open_tasks, _OPEN), strict=True):
        _open_panel(axes, accuracy.filter(task=task), measure)
    return theme.finished(figure, f"{accuracy['model'][0]}: how often each lens gives the answer")


def _nulls(axes: Axes, bands: pl.DataFrame, onsets: pl.DataFrame) -> None:
    for lens in ("probe", "csd"):
        if (rows := bands.filter(lens=lens)).height:
            label, colour = f"{LENS_NAMES[lens]}'s null", theme.LENS_COLOURS[lens]
            axes.plot(rows["layer"], rows["null"], ":", c=colour, lw=1.6, label=label, zorder=3)
    for layer in onsets.filter(lens="csd")["onset"].drop_nulls():
        colour, label = theme.LENS_COLOURS["csd"], "CSD first beats its null"
        axes.axvline(layer, color=colour, linewidth=0.6, alpha=0.5, zorder=1)
        axes.plot(layer, 0.99, "v", c=colour, label=label, clip_on=False)


def _open_panel(axes: Axes, rows: pl.DataFrame, measure: str) -> None:
    for lens, colour in theme.LENS_COLOURS.items():
        if has_values(rows, column := f"{lens}_{measure}"):
            axes.plot(rows["layer"], rows[column], c=colour)
    title, label = _OPEN[measure]
    axes.set(title=title, xlabel="Layer", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    if measure == "rank":
        axes.set_yscale("log")
        axes.set_ylim(max(10, 1.2 * axes.dataLim.ymax), 0.8)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")


def reliability_figure(
    accuracy: pl.DataFrame, summary: pl.DataFrame, titles: Mapping[str, str]
) -> Figure:
    """D.1.4, from one model's rows of `lens_accuracy` and `probe_summary`."""
    figure, grid = theme.panels(len(titles), sharey=True)
    onsets = dict(summary.select("task", "mean_fpcl").iter_rows())
    for axes, rows in _tasks(grid, accuracy, titles, "Accuracy or probability"):
        if has_values(rows, "note"):
            theme.say_empty(axes, textwrap.fill(theme.sentence(rows["note"][0]), 48))
            continue
        axes.plot(rows["layer"], rows["probe"], c=_PROBE, label="Accuracy", zorder=3)
        _lines(axes, rows, "probe_confidence", "probe_seen", "probe_unseen", "shuffled", "chance")
        label = f"First {EARLY_DEPTH:.0%} of the depth"
        axes.axvspan(0, EARLY_DEPTH * rows.height, color="#eeeeee", zorder=0, label=label)
        if (fpcl := onsets[rows["task"][0]]) is not None:
            axes.axvline(fpcl, color="black", linewidth=0.8, label="Mean FPCL")
    title = f"{accuracy['model'][0]}: how reliable the probe is where FPCL falls"
    return theme.finished(figure, title)


def _tasks(
    grid: list[Axes], accuracy: pl.DataFrame, titles: Mapping[str, str], measure: str
) -> Iterator[tuple[Axes, pl.DataFrame]]:
    for axes, (task, title) in zip(grid, titles.items(), strict=True):
        rows = accuracy.filter(pl.col("task") == task)
        about = f"n = {rows['n'][0]:,}{', no probe' if has_values(rows, 'note') else ''}"
        axes.set(title=f"{title} ({about})", xlabel="Layer", ylim=(0, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if axes.yaxis.get_tick_params()["labelleft"]:
            axes.set_ylabel(measure)
        yield axes, rows


def _lines(axes: Axes, rows: pl.DataFrame, *columns: str) -> None:
    for column in columns:
        label, colour, style = _LINES[column]
        if has_values(rows, column):
            axes.plot(rows["layer"], rows[column], style, c=colour, linewidth=1, label=label)
