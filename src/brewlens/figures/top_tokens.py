"""One prompt in the whole vocabulary: each layer's best tokens, and the true answer's rank."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from brewlens.core.arrays import Floats, Ints
from brewlens.figures import theme
from brewlens.lenses.catalogue import LENS_NAMES

_CHARACTERS = 13


def top_tokens_figure(
    title: str,
    prompt: str,
    tokens: Mapping[str, Sequence[Sequence[str]]],
    log_probs: Mapping[str, Floats],
    answer: str | None,
    ranks: Mapping[str, Ints],
) -> Figure:
    """A panel of tokens for each lens, and one of ranks. The mappings go by lens, then by layer."""
    panels, layers = len(tokens) + bool(ranks), len(next(iter(tokens.values())))
    columns = theme.columns_for(panels, 1.9, labels=0.4)
    height = 0.7 + (0.15 if theme.has_width() else 0.17) * max(layers, 8)
    figure = theme.canvas(max(6, 3.2 * panels), 0.6 + height * math.ceil(panels / columns))
    # Each token that is shown needs an inch.
    shown = max(1, theme.columns_for(3 * columns, 0.95, labels=0.5) // columns)
    ending = prompt if len(prompt) <= 50 else f"…{prompt[-49:]}"
    figure.suptitle(f"{title}: {ending!r}")
    grid = theme.grid(figure, panels, columns, sharey=True)
    for axes, name in zip(grid, tokens, strict=False):
        _draw_tokens(axes, name, tokens[name], np.exp(log_probs[name][:, :shown]))
    if ranks:
        _draw_ranks(grid[-1], f"{answer!r:.24}", ranks)
        theme.legend(figure)
    for axes in grid[::columns]:
        axes.set_ylabel("Layer")
    grid[0].set(ylim=(-0.5, layers - 0.5))
    grid[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _draw_tokens(axes: Axes, lens: str, tokens: Sequence[Sequence[str]], probs: Floats) -> None:
    shown = probs.shape[1]
    shades = [to_rgba(theme.LENS_COLOURS[lens], alpha) for alpha in (0, 0.5)]
    colours = LinearSegmentedColormap.from_list(lens, shades)
    axes.imshow(probs, colours, vmin=0, vmax=1, aspect="auto", origin="lower")
    for layer, best in enumerate(tokens):
        for place, token in enumerate(best[:shown]):
            # Escaped, since no font has every token's characters.
            text = ascii(token)[1:-1].replace(" ", "·")
            text = text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS - 1]}…"
            axes.text(place, layer, text, ha="center", va="center", size="small")
    axes.set(xticks=range(shown), xticklabels=range(1, shown + 1))
    axes.set(xlabel="Top tokens, shaded by probability", title=LENS_NAMES[lens])
    axes.grid(False)


def _draw_ranks(axes: Axes, answer: str, ranks: Mapping[str, Ints]) -> None:
    for lens, rank in ranks.items():
        colour, layers = theme.LENS_COLOURS[lens], np.arange(len(rank))
        axes.plot(rank, layers, marker="o", ms=3, color=colour, label=LENS_NAMES[lens])
    axes.set(xscale="log", xlabel="Rank of its first token", title=f"The answer {answer}")
    axes.set_xlim(0.8, 1.5 * max(10, *(rank.max() for rank in ranks.values())))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()
