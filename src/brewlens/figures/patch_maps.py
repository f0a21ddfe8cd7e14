"""Heat maps of patching effects and of one head's attention."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brewlens.core.arrays import Floats
from brewlens.figures import theme
from brewlens.figures.marks import column, sign_colours

#: An axis with more tokens than this labels only some of them.
_MAX_LABELS = 60
_MAX_COLUMNS = 256


def effect_map(
    table: pl.DataFrame, strongest: pl.DataFrame, title: str, unpatched: float
) -> Figure:
    """Layers by tokens, roles, heads or neurons, beside the strongest sites with intervals."""
    layers = table["layer"].unique(maintain_order=True).to_list()
    top = table.filter(layer=layers[0])
    inches = min(max(4.2, 0.2 * len(top) + 2), 14)
    if strongest.is_empty():
        figure = theme.blank("The model tells no pair apart, so there is no effect.")
        figure.suptitle(textwrap.fill(title, 70))
        return figure
    stacked = 3.6, 0.8 + 0.17 * len(strongest)
    figure, grid, side = theme.pair(inches + 3.4, 4.6, (inches, 2.6), stacked)
    figure.suptitle(textwrap.fill(title, int(12 * theme.room(inches + 3.4))))
    effects = table["effect"].to_numpy().reshape(-1, len(top))
    norm = CenteredNorm(unpatched, max(float(np.nanmax(np.abs(effects - unpatched))), 1e-3))
    shown, width = _strongest_of_runs(effects, unpatched) if "neuron" in top else (effects, 1)
    extent = -0.5, shown.shape[1] * width - 0.5, -0.5, len(layers) - 0.5
    image = grid.imshow(
        shown, cmap=theme.EFFECTS, norm=norm, origin="lower", aspect="auto", extent=extent
    )
    grid.figure.colorbar(image, ax=grid, label="Effect (0: counterfactual, 1: prompt)")
    grid.set_ylabel("Layer")
    step = -(-len(layers) // 12)
    grid.set_yticks(range(0, len(layers), step), list(map(str, layers[::step])))
    if top["token"][0] is not None:
        grid.set_xticks(*_ticks(top["token"].to_list()), rotation=90)
        grid.set_xlabel("Token, as in one of the pairs")
    elif top["head"][0] is not None or "neuron" in top:
        grid.xaxis.set_major_locator(MaxNLocator(16, integer=True))
        thinned = f" (the strongest of each {width})" * (width > 1)
        grid.set_xlabel(f"Neuron{thinned}" if "neuron" in top else "Head")
    elif "role" in top:
        grid.set_xticks(*_ticks(top["role"].to_list()), rotation=90 * (len(top) > 5))
        grid.set_xlabel("Role")
    else:
        grid.set_xticks([])
    _intervals(side, strongest, unpatched)
    return figure


def attention_map(weights: Floats, tokens: Sequence[str], title: str) -> Figure:
    size = theme.room(min(max(3.5, 0.16 * len(tokens) + 1.5), 11) + 1) - 1
    figure = theme.canvas(size + 1, size + 0.2)
    axes = figure.subplots()
    image = axes.imshow(weights, theme.HEATMAP, vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, label="Attention")
    axes.set_xticks(*_ticks(tokens), rotation=90)
    axes.set_yticks(*_ticks(tokens))
    axes.set(title=title, xlabel="Looks at", ylabel="Token")
    return figure


def _strongest_of_runs(effects: Floats, unpatched: float) -> tuple[Floats, int]:
    """The strongest of each run of columns, and a run's width. Thinner cells would not show."""
    width = -(-effects.shape[1] // _MAX_COLUMNS)
    padded = np.pad(effects, ((0, 0), (0, -effects.shape[1] % width)), constant_values=np.nan)
    runs = padded.reshape(len(effects), -1, width)
    strongest = np.nan_to_num(np.abs(runs - unpatched)).argmax(axis=2, keepdims=True)
    return np.take_along_axis(runs, strongest, axis=2)[..., 0], width


def _intervals(axes: Axes, sites: pl.DataFrame, unpatched: float) -> None:
    rows = np.arange(len(sites))
    axes.axvline(unpatched, color=theme.CONTROL_COLOUR, linewidth=0.8)
    effects = column(sites, "effect")
    colours = sign_colours(effects - unpatched)
    axes.hlines(rows, column(sites, "low"), column(sites, "high"), colours)
    axes.scatter(effects, rows, 16, colours, linewidths=0)
    axes.set_yticks(rows, [_name(site) for site in sites.iter_rows(named=True)])
    axes.invert_yaxis()
    interval = "" if sites["low"].is_null().all() else " and 95% interval"
    axes.set(title="Strongest sites", xlabel=f"Effect{interval}")


def _name(site: dict[str, Any]) -> str:
    if site["head"] is not None:
        return f"{site['layer']}.{site['head']}"
    if "neuron" in site:
        return f"layer {site['layer']}, neuron {site['neuron']}"
    if "role" in site:
        return f"layer {site['layer']}, {_visible(site['role'])}"
    token = "" if site["token"] is None else f", {_visible(site['token'])} ({site['position']})"
    return f"layer {site['layer']}{token}"


def _ticks(tokens: Sequence[str]) -> tuple[range, list[str]]:
    """The places and labels of as many tokens as fit, always with the last one."""
    most = int(min(_MAX_LABELS, 7.2 * (theme.room() - 1.4)))
    places = range(len(tokens) - 1, -1, -len(tokens) // most)[::-1]
    return places, [_visible(tokens[place]) for place in places]


def _visible(token: str) -> str:
    escaped = repr(token.strip(" ") or token.replace(" ", "·"))[1:-1]
    return escaped[: 14 if theme.is_narrow() else 24]
