"""Make the words of a drawn figure fit its width: wrap them, turn them, or give them more height.

Matplotlib's layout makes room beside a panel. It does nothing about a title or an axis label that
is longer than its panel, or about labels that run into each other.
"""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator, MaxNLocator

#: In inches: how far a title may reach beyond its panel, and the least height of a plot.
_OVERHANG, _LOWEST = 0.04, 0.45
#: The share of the figure's width that the names of rows may take.
_ROW_NAMES = 0.46
_ROUNDS = 8
#: Texts as they were before they were wrapped, to wrap them anew if their panel shrinks.
_unwrapped: WeakKeyDictionary[Text, str] = WeakKeyDictionary()
#: A note on a point is made at this offset, in points.
NOTE_OFFSET = (4, 3)
#: Where it may go from there: its offset, and its alignment.
_AROUND = [
    ((side * 4, rise), "left" if side > 0 else "right")
    for rise in (3, -8, 10, -15, 17)
    for side in (1, -1)
]


def fit(figure: Figure) -> None:
    """Change the figure until none of its words is cut off or lies on another."""
    for part in (figure, *figure.subfigs):
        for text in part.texts:
            _wrap(text, 0.97 * part.get_window_extent().width)
    for axes in figure.axes:
        _wrap_row_names(axes.yaxis, _ROW_NAMES * figure.bbox.width)
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(locator := axis.get_major_locator(), MaxNLocator):
                locator.set_params(nbins="auto")
    engine = figure.get_layout_engine()
    assert engine
    for _ in range(_ROUNDS):
        engine.execute(figure)
        changed = [_fit_panel(axes) for axes in figure.axes]
        if any(map(_is_squeezed, figure.axes)):
            figure.set_figheight(1.1 * figure.get_figheight())
        elif not any(changed):
            break
    for axes in figure.axes:
        _spread_notes(axes)


def _fit_panel(axes: Axes) -> bool:
    """Fit a panel's titles and labels to its size, and return whether any of them changed."""
    dpi, box = axes.figure.dpi, axes.bbox
    across, up = (max(side, dpi / 2) + _OVERHANG * dpi for side in (box.width, box.height))
    titles = [text for text in axes.get_children() if isinstance(text, Text)]
    wide = [text for text in titles if text not in axes.texts or text.get_wrap()]
    changed = [_wrap(text, across) for text in (*wide, axes.xaxis.label)]
    if axes.axison:
        changed += [_wrap(axes.yaxis.label, up), _separate_tick_labels(axes.xaxis)]
    return any(changed)


def _wrap(text: Text, room: float) -> bool:
    """Break `text` between words until it fits `room` pixels, and return whether it changed."""
    before, flows = text.get_text(), text.get_wrap()
    # "n = 3" stays on one line.
    whole = _unwrapped.setdefault(text, before).replace(" = ", "\xa0=\xa0")
    gap = "\n\n" if flows else "\n"
    text.set_wrap(False)  # Its own wrapping goes by the figure's edges, and would hide its length.
    for characters in range(max(map(len, before.split("\n"))) - 1, 2, -1):
        box = text.get_window_extent()
        if (box.height if text.get_rotation() == 90 else box.width) <= room:
            break
        # A word is only broken where it alone is far too long.
        wrapper = textwrap.TextWrapper(characters, break_long_words=characters > 20)
        text.set_text(gap.join(map(wrapper.fill, whole.split(gap))))
    text.set_wrap(flows)
    return text.get_text() != before


def _wrap_row_names(axis: Axis, room: float) -> None:
    if isinstance(axis.get_major_locator(), FixedLocator):
        labels = axis.get_ticklabels()
        if sum(_wrap(label, room) for label in labels):
            axis.set_ticklabels([label.get_text() for label in labels])


def _drawn_labels(axis: Axis) -> list[Text]:
    """The tick labels that are drawn, from left to right or from the bottom up."""
    low, high = sorted(axis.get_view_interval())
    slack, along = 1e-9 * (high - low), int(axis is axis.axes.yaxis)
    labels = [
        label
        for label in axis.get_ticklabels()
        if label.get_text() and low - slack <= label.get_position()[along] <= high + slack
    ]
    return sorted(labels, key=lambda label: label.get_window_extent().min[along])


def _separate_tick_labels(axis: Axis) -> bool:
    """Turn or thin out the tick labels if they touch, and return whether they did touch."""
    labels = _drawn_labels(axis)
    if not _touch(labels, axis.axes.figure.dpi):
        return False
    numbers = not isinstance(axis.get_major_locator(), FixedLocator)
    if numbers or labels[0].get_rotation() == 90:
        kept = labels[::2] if numbers else labels[::-2][::-1]
        limits = axis.get_view_interval()
        axis.set_ticks([own.get_position()[0] for own in kept], [own.get_text() for own in kept])
        axis.set_view_interval(*limits, ignore=True)
    else:
        turn = 90 if labels[0].get_rotation() else 45
        for label in axis.get_ticklabels():
            label.set(rotation=turn, rotation_mode="anchor", ha="right")
            label.set_verticalalignment("center" if turn == 90 else "top")
    return True


def _touch(labels: Sequence[Text], dpi: float) -> bool:
    for left, right in pairwise(labels):
        line = left.get_fontproperties().get_size_in_points() * dpi / 72
        if 0 < left.get_rotation() < 90:
            ends = [own.get_window_extent().x1 for own in (left, right)]
            if 0.6 * (ends[1] - ends[0]) < line * (1 + 1.2 * left.get_text().count("\n")):
                return True
        else:
            gap = right.get_window_extent().x0 - left.get_window_extent().x1
            if gap < (0 if left.get_rotation() else 0.3 * line):
                return True
    return False


def _is_squeezed(axes: Axes) -> bool:
    """Whether a plot is too low for its rows, or to be read at all."""
    if not axes.axison or not axes.has_data() or axes.get_label() == "<colorbar>":
        return False
    boxes = [label.get_window_extent() for label in _drawn_labels(axes.yaxis)]
    touching = any(lower.y1 > upper.y0 for lower, upper in pairwise(boxes))
    return touching or axes.bbox.height < min(_LOWEST, 0.15 * len(boxes)) * axes.figure.dpi


def _spread_notes(axes: Axes) -> None:
    """Move each point's note to a free place beside it. In a crowd that has none, it goes."""
    notes = [
        text for text in axes.texts if isinstance(text, Annotation) and text.xyann == NOTE_OFFSET
    ]
    taken = [text.get_window_extent() for text in axes.texts if text not in notes]
    inside = axes.bbox.padded(0.02 * axes.figure.dpi)
    for note in notes:
        note.set_in_layout(False)
        for offset, side in _AROUND:
            note.xyann = offset
            note.set(ha=side)
            box = note.get_window_extent().padded(1)
            within = inside.contains(*box.min) and inside.contains(*box.max)
            if within and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            note.remove()
