"""A circuit as a graph by layer, and its faithfulness by size."""

import re
import textwrap
from collections.abc import Mapping
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import NullLocator
from scipy.optimize import isotonic_regression

from brewlens.figures import theme
from brewlens.figures.marks import column, label_rows, sign_colours

#: By kind of input: its name, its line, and where it enters a head's box, in inches.
_INPUTS = {
    "q": ("into a query", (0, (4, 1.5)), -0.13),
    "k": ("into a key", (0, (1, 1.2)), 0.0),
    "v": ("into a value, an MLP or the logits", "solid", 0.13),
}
#: Inches between rows, between the boxes of a row, and from a box's middle to its top.
_ROW, _GAP, _HALF = 0.5, 0.8, 0.09
#: Inches between rows and between boxes in a figure of a given width, and for a passing edge.
_TIGHT_ROW, _TIGHT_GAP, _LANE = 0.32, 0.68, 0.07
_SWEEPS = 12
_NO_PAIR = "No pair with an effect was kept back to judge the circuit."
_MAX_EDGES = 120
_ARMS = {
    "circuit": "The circuit",
    "random": "Random circuits",
    "mean_ablation": "The circuit, the rest mean-ablated",
    "cut": "All but the circuit",
    "random_cut": "All but random circuits",
}


class NodePlaces:
    """Each node's place in inches: a row for each attention and each MLP that takes part.

    An edge gets a waypoint in every row that it passes, so that it goes around the boxes there.
    Each row is then sorted by the mean place of its members' neighbours, a few times over.
    Boxes that do not fit into the `room` across go on in a further row.
    """

    def __init__(self, links: list[tuple[str, str]], room: float = np.inf) -> None:
        nodes = sorted({name for link in links for name in link}, key=lambda n: (_depth(n), n))
        self.room, tight = room, room < np.inf
        self.pitch, self.gap = (_TIGHT_ROW, _TIGHT_GAP) if tight else (_ROW, _GAP)
        most = int(min(len(nodes), 0.85 * room / self.gap))
        depths = [list(row) for _, row in groupby(nodes, _depth)]
        self.rows = [row[at : at + most] for row in depths for at in range(0, len(row), most)]
        self.level = {name: index for index, row in enumerate(self.rows) for name in row}
        members: list[list[str]] = [list(row) for row in self.rows]
        neighbours: dict[str, list[str]] = {name: [] for name in nodes}
        #: For each link, the nodes and waypoints from its start to its end.
        self.routes = {}
        for start, end in dict.fromkeys(links):
            passed = range(self.level[start] + 1, self.level[end])
            route = self.routes[start, end] = [start, *(f"{start} {end} {i}" for i in passed), end]
            for index, waypoint in zip(passed, route[1:], strict=False):
                members[index].append(waypoint)
                self.level[waypoint] = index
            for lower, upper in pairwise(route):
                neighbours.setdefault(lower, []).append(upper)
                neighbours.setdefault(upper, []).append(lower)
        self.x = dict.fromkeys(self.level, 0.0)
        for row in [*members, *members[::-1]] * _SWEEPS:
            wish = {name: fmean(self.x[other] for other in neighbours[name]) for name in row}
            row.sort(key=wish.__getitem__)
            passing = np.array([" " in name for name in row])
            lane = min(_LANE, (room - self.gap * (~passing).sum()) / max(passing.sum(), 1))
            widths = np.where(passing, lane, self.gap)
            offsets = np.cumsum(widths) - widths / 2
            # The nearest places that keep this order, leave each its width and stay in the room.
            starts = isotonic_regression(np.array([wish[name] for name in row]) - offsets).x
            placed = starts.clip(-room / 2, room / 2 - widths.sum()) + offsets
            self.x.update(zip(row, placed.tolist(), strict=True))

    @property
    def size(self) -> tuple[float, float]:
        return float(np.ptp(list(self.x.values()))) + self.gap, len(self.rows) * self.pitch

    def point(self, name: str) -> tuple[float, float]:
        return self.x[name], self.level[name] * self.pitch


def graph_figure(edges: pl.DataFrame, max_edges: int = _MAX_EDGES) -> Figure:
    """A circuit's graph. `edges` has sender, receiver and score, with the strongest first."""
    layout = _layout(edges.head(max_edges), theme.room() - 0.2)
    width, height = layout.size
    figure = theme.canvas(max(width, 6.0) + 0.5, height + 0.6)
    _draw_graph(figure.subplots(), edges, max_edges, layout)
    theme.legend(figure, _key())
    return figure


def curve_figure(table: pl.DataFrame) -> Figure:
    """Faithfulness by the number of edges, from `analysis.circuits.faithfulness_table`."""
    figure, (axes,) = theme.panels(1, size=(6.0, 3.4))
    _draw_curve(axes, table)
    theme.legend(figure)
    return figure


def arms_figure(table: pl.DataFrame) -> Figure:
    """A circuit's faithfulness beside that of each control, from the same `table`."""
    rows = table.filter(pl.col("arm").is_in(list(_ARMS))).drop_nulls("faithfulness")
    if rows.is_empty():
        return theme.blank(_NO_PAIR)
    figure = theme.canvas(6.0, 0.8 + 0.3 * rows.height)
    axes, y = figure.subplots(), np.arange(rows.height)
    colours = [theme.CONTROL_COLOUR if "random" in arm else theme.MEASURED for arm in rows["arm"]]
    axes.hlines(y, column(rows, "low"), column(rows, "high"), colours)
    axes.scatter(column(rows, "faithfulness"), y, 20, colours)
    axes.axvline(1, color="black", linewidth=0.6, linestyle=":")
    label_rows(axes, [_ARMS[arm] for arm in rows["arm"]])
    axes.set_xlabel(f"Faithfulness on {rows['n'][0]:,} pairs, with 95% intervals")
    return figure


def circuits_figure(
    model: str,
    findings: pl.DataFrame,
    edges: pl.DataFrame,
    table: pl.DataFrame,
    *,
    titles: Mapping[str, str],
) -> Figure:
    """For each task that has a circuit, its graph beside its curve and its verdicts."""
    tasks = edges["task"].unique(maintain_order=True).to_list()
    if not tasks:
        reasons = findings.unique("task", keep="first", maintain_order=True)["task", "sentence"]
        return theme.blank("\n".join(f"{titles[task]}: {why}" for task, why in reasons.rows()))
    narrow, beside = theme.is_narrow(), 3.6
    room = theme.room() - 0.2 - (0 if narrow else beside + 0.3)
    layouts = [_layout(edges.filter(task=task).head(_MAX_EDGES), room) for task in tasks]
    width = room if theme.has_width() else max(6.0, *(layout.size[0] for layout in layouts))
    graphs = [layout.size[1] + 0.5 for layout in layouts]
    heights = [height + 3.6 if narrow else max(5.5, height) for height in graphs]
    figure = theme.canvas(width + beside + 0.5, sum(heights))
    rows = figure.subfigures(len(tasks), 1, squeeze=False, height_ratios=heights).flat
    for task, layout, row, height in zip(tasks, layouts, rows, heights, strict=True):
        if narrow:
            parts = row.subfigures(2, 1, squeeze=False, height_ratios=[height - 3.6, 3.6])
        else:
            parts = row.subfigures(1, 2, squeeze=False, width_ratios=[width, beside])
        graph = parts.flat[0].subplots()
        _draw_graph(graph, edges.filter(task=task), _MAX_EDGES, layout)
        graph.set_title(f"{model}, {titles[task]}: {graph.get_title().lower()}")
        ratios = [1.7, 1.3] if narrow else [2.6, height - 3]
        curve, words = parts.flat[1].subplots(2, 1, height_ratios=ratios)
        _draw_curve(curve, table.filter(task=task))
        length = 64 if narrow else 44
        said = (textwrap.fill(text, length) for text in findings.filter(task=task)["sentence"])
        # In the layout, the text would narrow its own column and then be cut off.
        words.text(0, 1, "\n\n".join(said), va="top", size="small", wrap=True, in_layout=False)
        words.set_axis_off()
    theme.legend(figure, [*_key(), *theme.labelled_artists(figure.axes)])
    return figure


def _layout(edges: pl.DataFrame, room: float) -> NodePlaces:
    ends = edges.select("sender", pl.col("receiver").str.replace("<.>", ""))
    return NodePlaces(ends.rows(), room)


def _depth(name: str) -> float:
    """A head's layer, and for an MLP half a layer more."""
    if found := re.match(r"([am])(\d+)", name):
        return int(found[2]) + (found[1] == "m") / 2
    return -1 if name == "input" else np.inf


def _draw_graph(axes: Axes, edges: pl.DataFrame, max_edges: int, layout: NodePlaces) -> None:
    shown = edges.head(max_edges).select("sender", "receiver", pl.col("score").fill_null(0))
    strongest = np.abs(shown["score"].to_numpy()).max() or 1
    for sender, receiver, score in shown.reverse().rows():
        node, _, kind = receiver.removesuffix(">").partition("<")
        _, line, port = _INPUTS[kind or "v"]
        points = np.array([layout.point(name) for name in layout.routes[sender, node]])
        points[0, 1] += _HALF
        points[-1] += port * bool(kind), -_HALF
        strength = (abs(score) / strongest) ** 0.5
        width = (0.6 + 3.6 * strength) * layout.pitch / _ROW
        style = {"linewidth": width, "alpha": 0.4 + 0.55 * strength}
        colour = sign_colours(score)[0] if score else theme.CONTROL_COLOUR
        axes.add_patch(PathPatch(_curve(points), fill=False, color=colour, linestyle=line, **style))
    for name in (name for row in layout.rows for name in row):
        fill = {"a": "#DDF2F3", "m": "#F3E6CC"}.get(name[0], "#E4E4E4")
        box = {"boxstyle": "round,pad=0.25", "facecolor": fill, "edgecolor": "#444444"}
        axes.text(*layout.point(name), name, ha="center", va="center", size="small", bbox=box)
    middle = (min(layout.x.values()) + max(layout.x.values())) / 2
    half, edge = max(layout.size[0], 6.0) / 2, layout.pitch / 2
    if layout.room < np.inf:
        middle, half = 0, layout.room / 2
    axes.set(xlim=(middle - half, middle + half), ylim=(-edge, layout.size[1] - edge))
    part = f"The {shown.height} strongest of " * (shown.height < edges.height)
    axes.set_title(f"{part}{edges.height:,} edge{'s' * (edges.height > 1)}")
    axes.set_axis_off()


def _curve(points: np.ndarray) -> Path:
    """A smooth line through these points, which is upright at each."""
    vertices = [points[0]]
    for lower, upper in pairwise(points):
        middle = (lower[1] + upper[1]) / 2
        vertices += [(lower[0], middle), (upper[0], middle), upper]
    return Path(vertices, [Path.MOVETO, *[Path.CURVE4] * (len(vertices) - 1)])


def _key() -> list[Line2D]:
    signs = {
        "for the answer (wider is stronger)": theme.POSITIVE,
        "against the answer": theme.NEGATIVE,
    }
    return [
        *(Line2D([], [], color=colour, linewidth=3, label=name) for name, colour in signs.items()),
        *(
            Line2D([], [], color="#444444", ls=line, label=name)
            for name, line, _ in _INPUTS.values()
        ),
    ]


def _draw_curve(axes: Axes, table: pl.DataFrame) -> None:
    lines = {
        "best edges": (["circuit", "resized"], theme.MEASURED),
        "random circuits": (["random", "random_resized"], theme.CONTROL_COLOUR),
    }
    drawn = pl.col("arm").is_in([arm for arms, _ in lines.values() for arm in arms])
    table = table.filter(drawn).drop_nulls("faithfulness").sort("edges")
    if table.is_empty():
        theme.say_empty(axes, _NO_PAIR)
        return
    for label, (arms, colour) in lines.items():
        own = table.filter(pl.col("arm").is_in(arms))
        size, value, low, high = own["edges", "faithfulness", "low", "high"].to_numpy().T
        axes.plot(size, value, marker="o", markersize=3.5, color=colour, label=label)
        axes.fill_between(size, low, high, color=colour, alpha=0.15, linewidth=0)
    point = table.filter(arm="circuit")["edges", "faithfulness"].to_numpy().T
    axes.plot(*point, "o", markersize=9, fillstyle="none", color="black", label="this circuit")
    axes.axhline(1, color="black", linewidth=0.6, linestyle=":")
    sizes = table["edges"].unique().to_list()
    axes.set_xscale("log")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="Edges", ylabel=f"Faithfulness on {table['n'][0]:,} held-out pairs")
