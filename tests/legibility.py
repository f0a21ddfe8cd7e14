"""Whether a figure can be printed: its width, its smallest type, and words cut off or covered."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

#: A column and a page, in inches.
WIDTHS = (3.3, 6.75)


def assert_printable(draw):
    """`draw` takes a `width` and gives a figure. This returns the last of them."""
    for width in WIDTHS:
        figure = draw(width=width)
        assert figure.get_figwidth() == width
        assert faults(figure) == []
    return figure


def faults(figure):
    texts = _drawn_texts(figure)
    found = [f"small: {text.get_text()}" for text in texts if text.get_fontsize() < 6]
    boxes = {text: Text.get_window_extent(text) for text in texts}
    page = figure.bbox.padded(1)
    for text, box in boxes.items():
        if not (page.contains(*box.min) and page.contains(*box.max)):
            found.append(f"cut off: {text.get_text()}")
    for one, other in combinations(texts, 2):
        near = boxes[one].overlaps(boxes[other])
        if near and _outline(one, boxes[one]).intersects_path(_outline(other, boxes[other])):
            found.append(f"overlap: {one.get_text()} and {other.get_text()}")
    return found


def _drawn_texts(figure):
    """A figure also holds labels that it never draws, such as those of ticks beyond the axes."""
    drawn, draw = {}, Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[text] = None
        draw(text, renderer)

    with patch.object(Text, "draw", noting):
        figure.draw_without_rendering()
    return list(drawn)


def _outline(text, box):
    """The text's own rectangle, less a pixel. That of a slanted one is not its upright box."""
    angle, size = text.get_rotation(), box.size
    if angle % 90:
        text.set_rotation(0)
        size = text.get_window_extent().size
        text.set_rotation(angle)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * (size / 2 - 1)
    turn = Affine2D().rotate_deg(angle if angle % 90 else 0).translate(*box.get_points().mean(0))
    return Path(turn.transform(corners), closed=True)
