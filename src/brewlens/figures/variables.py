"""Where each variable is readable, and where the model uses it."""

import math
import textwrap
from collections.abc import Mapping
from itertools import zip_longest

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from brewlens.figures import theme
from brewlens.figures.marks import column, has_values

_READ, _USED = theme.LENS_COLOURS["probe"], theme.MEASURED
_PATCHED, _TRANSFER = theme.PALETTE[:2]
#: Each curve's columns, its colour and name, and the columns of the controls that it must beat.
_CURVES = [
    (("accuracy", "low", "high"), _READ, "Probe is right", ("text", "shuffled")),
    (
        ("transfer", "transfer_low", "transfer_high"),
        _TRANSFER,
        "On the test set",
        ("transfer_text",),
    ),
    (
        ("followed", "followed_low", "followed_high"),
        _USED,
        "Answer follows the move",
        ("unedited", "random", "third_class", "opposite"),
    ),
]
_VERDICTS = {"supported": "yes", "not_supported": "no", "cannot_tell": "cannot tell"}


def variable_curves(tasks: Mapping[str, tuple[pl.DataFrame, pl.DataFrame]]) -> Figure:
    """Under each title, a row of panels for each label and a column for each role.

    A title maps to a table of curves and its findings. Any patching has a last row.
    """
    tables = [table for table, _ in tasks.values()]
    heights = [2.1 * _rows(own) + 0.5 for own in tables]
    width = theme.room(max(6.0, 2.7 * max(own["role"].n_unique() for own in tables) + 0.5))
    figure = theme.canvas(width, sum(heights))
    parts = figure.subfigures(len(tasks), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, (title, (table, findings)) in zip(parts, tasks.items(), strict=True):
        if title:
            part.suptitle(textwrap.fill(title, int(12 * width)))
        _task(part, table, findings)
    theme.legend(figure)
    return figure


def _columns(table: pl.DataFrame) -> int:
    return theme.columns_for(table["role"].n_unique(), 1.8, labels=0.5)


def _rows(table: pl.DataFrame) -> int:
    """Each label's panels start a row, and so do those of patching."""
    each = math.ceil(table["role"].n_unique() / _columns(table))
    return each * (table["label"].n_unique() + has_values(table, "patched"))


def _task(part: SubFigure, table: pl.DataFrame, findings: pl.DataFrame) -> None:
    labels, roles = (table[name].unique(maintain_order=True) for name in ("label", "role"))
    grid = part.subplots(_rows(table), _columns(table), squeeze=False)
    rows = grid.reshape(len(labels) + has_values(table, "patched"), -1)
    for label, row in zip_longest(labels, rows):
        for role, axes in zip_longest(roles, row):
            if role is None:
                axes.remove()
                continue
            title = f"At {_short(role)}"
            if label is None:
                columns = "patched", "patched_low", "patched_high"
                own = table.filter(label=labels[0], role=role)
                _band(axes, own, columns, _PATCHED, "Patched into the twin", 1)
            else:
                _panel(axes, table.filter(label=label, role=role))
                verdicts = findings.filter(label=label, role=role)["claim", "verdict"].rows()
                title += "\n" + ", ".join(f"{claim}: {_VERDICTS[own]}" for claim, own in verdicts)
            if axes is not row[0]:
                axes.sharey(row[0])
            if theme.starts_row(axes):
                axes.set_ylabel(f"{_short(label)}, % of rows" if label else "Effect of patching")
            axes.tick_params(labelleft=theme.starts_row(axes))
            axes.set_title(title, fontsize="small")
            axes.set_xlabel("Layer")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        row[0].autoscale(label is None, axis="y")


def _panel(axes: Axes, rows: pl.DataFrame) -> None:
    for columns, colour, name, controls in _CURVES:
        if has_values(rows, columns[0]):
            _band(axes, rows, columns, colour, name, 100)
            best = rows.select(pl.max_horizontal(own for own in controls if own in rows))
            axes.plot(
                rows["layer"],
                100 * best.to_series(),
                color=colour,
                linestyle=":",
                marker="_" if rows.height == 1 else "",
                label=f"{name}: best control",
            )
    axes.set_ylim(-3, 103)


def _band(
    axes: Axes, rows: pl.DataFrame, columns: tuple[str, ...], colour: str, name: str, scale: float
) -> None:
    value, low, high = (scale * column(rows, own) for own in columns)
    axes.fill_between(rows["layer"], low, high, color=colour, alpha=0.15, linewidth=0)
    axes.plot(rows["layer"], value, color=colour, marker=".", markersize=3, label=name)


def _short(name: str) -> str:
    return repr(name)[1:-1][:24]
