"""One look for every figure, on a screen or at a width in print.

Figures are laid out in screen inches. In print, type and lines are smaller by `_PRINT_SCALE`, and
so is each of those inches. `room` says how many there are, so that a figure can reflow.
"""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from matplotlib.rcsetup import cycler

from brewlens.core.errors import BrewlensError
from brewlens.core.files import atomic
from brewlens.figures.fitting import fit
from brewlens.lenses.catalogue import LENSES

# Each of these colours has one meaning. Those of outcomes and lenses are safe for the colour-blind.
OUTCOME_COLOURS = {
    "resolved": "#009E73",
    "overprocessed": "#E69F00",
    "misresolved": "#CC79A7",
    "unresolved": "#56B4E9",
    "no_brewing": "#999999",
}
LENS_COLOURS = {lens.name: lens.colour for lens in LENSES}
COMPONENT_COLOURS = {"attention": "#17A2A8", "mlp": "#A6761D"}
#: Chance lines, null bands and sham arms. Several controls in one panel take other greys.
CONTROL_COLOUR = "#777777"
#: What was measured, where it is of no one outcome, lens or component.
MEASURED, PUBLISHED = "#4B2E9E", "#B59F00"
#: For every map of effects, here and in the explorer: positive is blue, and negative red.
EFFECTS, POSITIVE, NEGATIVE = "RdBu", "#2166AC", "#B2182B"
#: For every map of shares and probabilities.
HEATMAP = "viridis"
#: For the members of a list, such as tasks or families, which a legend then names.
PALETTE = ["#AA33AA", "#1B6B2A", "#F0707F", "#7B86E2", "#7FB800", "#5C3A21", "#004D5A"]

_STYLE = {
    **sns.plotting_context("paper"),
    **sns.axes_style("ticks"),
    "font.family": "DejaVu Sans",
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # Users' text may hold dollar signs.
    "axes.formatter.use_mathtext": False,
}
#: The smallest type that figures use is "small", which this brings to 6.1 points.
_PRINT_SCALE = 0.76
_PRINT_STYLE = {
    **_STYLE,
    **{key: _PRINT_SCALE * size for key, size in sns.plotting_context("paper").items()},
    **{f"{axis}tick.major.{key}": 2 for axis in "xy" for key in ("size", "pad")},
    "axes.labelpad": 2.5,
    "axes.titlepad": 4,
    "figure.dpi": 200,
    "figure.titlesize": 8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
}
#: In inches: the least and the greatest width, and the one from which type has its screen size.
_NARROWEST, _WIDEST, _FULL_SIZE = 3, 50, 9
_width: ContextVar[float | None] = ContextVar("width", default=None)
_P = ParamSpec("_P")
#: Decorates a public function that draws, so that the user's own plots keep their style.
contained = mpl.rc_context


class _Themed(Figure):
    """Ticks are made and fonts embedded late, so the style applies then too."""

    style: dict[Any, Any] = _STYLE

    def draw(self, renderer: Any) -> None:
        with mpl.rc_context(self.style):
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with mpl.rc_context(self.style):
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows it without pyplot."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def at_width(
    width: float | None, draw: Callable[_P, Figure], *args: _P.args, **options: _P.kwargs
) -> Figure:
    """What `draw` gives, fitted to `width` inches. With None, it has its own size for a screen."""
    if width is not None and not (isinstance(width, Real) and _NARROWEST <= width <= _WIDEST):
        raise BrewlensError(
            f"`width` is {width!r:.40}. Give inches from {_NARROWEST} to {_WIDEST}, such as 3.3 "
            "for a column or 6.75 for a page."
        )
    token = _width.set(width and float(width))
    try:
        with contained():
            figure = draw(*args, **options)
            if width:
                fit(figure)
            return figure
    finally:
        _width.reset(token)


def _scale() -> float:
    return _PRINT_SCALE if (_width.get() or _FULL_SIZE) < _FULL_SIZE else 1


def has_width() -> bool:
    """Whether the figure that is being drawn was given a width."""
    return _width.get() is not None


def room(wanted: float = math.inf) -> float:
    """The screen inches across the figure: as many as `wanted`, unless it was given a width."""
    return (_width.get() or wanted) / _scale()


def is_narrow() -> bool:
    """Whether the figure is about a column wide, so that large panels cannot share a row."""
    return room() < 6.5


def columns_for(most: int, each: float, labels: float = 0) -> int:
    """How many panels of `each` inches, up to `most`, fit in a row beside `labels` inches."""
    return max(1, int(min(most, (room() - labels) / each)))


def canvas(width: float, height: float) -> Figure:
    """An empty themed figure, in screen inches. It bypasses pyplot, so it needs no display."""
    style = _STYLE if _scale() == 1 else _PRINT_STYLE
    mpl.rcParams.update(style)
    figure = _Themed(figsize=(_width.get() or width, height * _scale()), layout="constrained")
    figure.style = style
    FigureCanvasAgg(figure)  # Without one, each measurement of a text starts a new renderer.
    return figure


def grid(part: Figure | SubFigure, count: int, columns: int, sharey: bool = False) -> list[Axes]:
    """`count` panels in rows of `columns`."""
    rows = math.ceil(count / columns)
    made = list(part.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for spare in made[count:]:
        spare.remove()
    return made[:count]


def starts_row(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def panels(
    count: int,
    columns: int = 3,
    size: tuple[float, float] = (3.4, 2.6),
    sharey: bool = False,
    least: float = 2.0,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels of `size`, in more rows if one would be narrower than `least`."""
    count = max(count, 1)
    rows = math.ceil(count / columns_for(min(columns, count), least))
    columns = math.ceil(count / rows) if has_width() else min(columns, count)
    # A plot that has lost width gives up some height too. A list of rows needs all of its own.
    flatter = min(1, max(0.75, room() / columns / size[0]))
    figure = canvas(max(size[0] * columns, 6.0), size[1] * flatter * rows + 0.3)
    return figure, grid(figure, count, columns, sharey)


def pair(
    width: float, height: float, ratios: tuple[float, float], stacked: tuple[float, float]
) -> tuple[Figure, Axes, Axes]:
    """Two panels side by side in these `ratios`, or in a narrow figure at the `stacked` heights."""
    if is_narrow():
        figure = canvas(width, sum(stacked))
        # Parts of their own, so that long labels in one do not narrow the other.
        parts = figure.subfigures(2, 1, height_ratios=stacked, squeeze=False).flat
        first, second = (part.subplots() for part in parts)
    else:
        figure = canvas(width, height)
        first, second = figure.subplots(1, 2, width_ratios=ratios)
    return figure, first, second


def labelled_artists(panels: Iterable[Axes]) -> list[Artist]:
    """One artist for each label in these panels, for a legend that they share."""
    found = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    return list(found.values())


def legend(
    figure: Figure, handles: Sequence[Artist] | None = None, title: str | None = None
) -> None:
    """Add a legend below, in as few rows as fit. By default it has all that the panels label."""
    handles = labelled_artists(figure.axes) if handles is None else handles
    for columns in sorted({math.ceil(len(handles) / (n + 1)) for n in range(len(handles))})[::-1]:
        drawn = figure.legend(
            handles=handles, loc="outside lower center", ncols=columns, title=title
        )
        box = drawn.get_window_extent()
        if box.width <= 0.98 * figure.bbox.width or columns == 1:
            figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)
            return
        drawn.remove()


def finished(figure: Figure, title: str) -> Figure:
    """The figure with its legend and this title."""
    legend(figure)
    figure.suptitle(title)
    return figure


def say_empty(axes: Axes, reason: str) -> None:
    """Fill a panel that has no data with the reason."""
    said = axes.text(0.5, 0.5, reason, ha="center", va="center", transform=axes.transAxes)
    said.set(wrap=True, in_layout=False)
    axes.set_axis_off()


def blank(reason: str) -> Figure:
    """A figure that only says why it has nothing to show."""
    figure, (axes,) = panels(1)
    say_empty(axes, reason)
    return figure


def titled_blank(title: str, reason: str) -> Figure:
    figure = canvas(6.5, 1.8)
    figure.suptitle(title)
    say_empty(figure.subplots(), reason)
    return figure


def is_empty(figure: Figure) -> bool:
    """Whether the figure only says why it has nothing to show."""
    return not any(axes.has_data() for axes in figure.axes)


def sentence(note: str) -> str:
    """A table's note as a sentence of its own."""
    return f"{note[0].upper()}{note[1:]}."


def outcome_name(outcome: str) -> str:
    return outcome.replace("_", " ").capitalize()


def save(figure: Figure, png_path: Path) -> None:
    """Write `png_path` and its .pdf sibling."""
    figure.set_dpi(150)
    with mpl.rc_context(_STYLE):
        # While a figure has a layout engine, each file costs a layout and a second drawing.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
    with atomic(png_path) as scratch:
        figure.savefig(scratch, format="png", dpi=150)
    with atomic(png_path.with_suffix(".pdf")) as scratch:
        figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
