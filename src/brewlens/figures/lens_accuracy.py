"""Accuracy by layer, with the controls that a probe has to beat."""

from collections.abc import Iterator, Mapping

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.analysis.lens_accuracy import EARLY_DEPTH
from brewlens.figures import theme
from brewlens.figures.marks import labelled_artists
from brewlens.outcomes.trajectories import LENSES

_PROBE = theme.LENS_COLOURS["probe"]
#: Column -> label, colour and line style.
_LINES = {
    "ngram": ("Text n-grams", theme.PALETTE[2], "--"),
    "majority": ("Majority per configuration", theme.PALETTE[3], "-."),
    "shuffled": ("Probe on shuffled labels", theme.PALETTE[4], "-"),
    "chance": ("Chance", theme.CONTROL_COLOUR, ":"),
    "probe_seen": ("Accuracy, program seen in training", theme.PALETTE[1], "-"),
    "probe_unseen": ("Accuracy, unseen program", theme.PALETTE[2], "-"),
    "probe_confidence": ("Mean probability of the true answer", _PROBE, "--"),
}


def accuracy_figure(accuracy: pl.DataFrame, titles: Mapping[str, str]) -> Figure:
    """From one model's rows of `lens_accuracy`. `titles` maps the tasks to their names."""
    figure, grid = theme.panels(len(titles), sharey=True)
    for axes, rows in _tasks(grid, accuracy, titles, "Held-out accuracy"):
        for lens in LENSES:
            colour = theme.LENS_COLOURS[lens]
            axes.plot(rows["layer"], rows[lens], c=colour, label=LENSES[lens], zorder=3)
            low, high = rows[f"{lens}_low"].to_numpy(), rows[f"{lens}_high"].to_numpy()
            axes.fill_between(rows["layer"], low, high, color=colour, alpha=0.12, linewidth=0)
        _lines(axes, rows, "shuffled", "ngram", "majority", "chance")
    return _finish(figure, f"{accuracy['model'][0]}: how often each lens gives the answer")


def reliability_figure(
    accuracy: pl.DataFrame, summary: pl.DataFrame, titles: Mapping[str, str]
) -> Figure:
    """D.1.4, from one model's rows of `lens_accuracy` and `probe_summary`."""
    figure, grid = theme.panels(len(titles), sharey=True)
    onsets = dict(summary.select("task", "mean_fpcl").iter_rows())
    for axes, rows in _tasks(grid, accuracy, titles, "Accuracy or probability"):
        axes.plot(rows["layer"], rows["probe"], c=_PROBE, label="Accuracy", zorder=3)
        _lines(axes, rows, "probe_confidence", "probe_seen", "probe_unseen", "shuffled", "chance")
        label = f"First {EARLY_DEPTH:.0%} of the depth"
        axes.axvspan(0, EARLY_DEPTH * rows.height, color="#eeeeee", zorder=0, label=label)
        if (fpcl := onsets[rows["task"][0]]) is not None:
            axes.axvline(fpcl, color="black", linewidth=0.8, label="Mean FPCL")
    return _finish(figure, f"{accuracy['model'][0]}: how reliable the probe is where FPCL falls")


def _tasks(
    grid: list[Axes], accuracy: pl.DataFrame, titles: Mapping[str, str], measure: str
) -> Iterator[tuple[Axes, pl.DataFrame]]:
    for axes, (task, title) in zip(grid, titles.items(), strict=True):
        rows = accuracy.filter(pl.col("task") == task)
        axes.set(title=f"{title} (n = {rows['n'][0]:,})", xlabel="Layer", ylim=(0, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if axes.yaxis.get_tick_params()["labelleft"]:
            axes.set_ylabel(measure)
        yield axes, rows


def _lines(axes: Axes, rows: pl.DataFrame, *columns: str) -> None:
    for column in columns:
        label, colour, style = _LINES[column]
        if rows[column].count():
            axes.plot(rows["layer"], rows[column], style, c=colour, linewidth=1, label=label)


def _finish(figure: Figure, title: str) -> Figure:
    drawn = labelled_artists(figure.axes)
    columns = 4 if figure.get_figwidth() > 8 else 2
    figure.set_figheight(figure.get_figheight() + 0.2 * len(drawn) / columns)
    figure.legend(handles=drawn, loc="outside lower center", ncols=columns)
    figure.suptitle(title)
    return figure
