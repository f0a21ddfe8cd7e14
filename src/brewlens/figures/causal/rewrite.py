"""Where Overprocessed answers are overwritten (F.6), in one model and across families."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.core.task import POOLED
from brewlens.figures import theme
from brewlens.figures.causal import parts
from brewlens.figures.causal.parts import COMPONENTS
from brewlens.figures.marks import colours, column, key, labelled_artists

_MEASURES = {
    "rate": "Rate",
    "vs_random_direction": "Over a\nrandom axis",
    "vs_random_donor": "Over a\ndonor's axis",
    "vs_selection": "Over a\nfalse answer",
}


def rewrite_figure(model: str, by_layer: pl.DataFrame, ablation: pl.DataFrame) -> Figure:
    """From one model's rows of `rewrite_by_layer` and `rewrite_ablation`, pooled over tasks."""
    title, rows = (
        f"Where Overprocessed answers are overwritten: {model}",
        by_layer.filter(task=POOLED),
    )
    if not rows["n"].sum():
        reason = "No Overprocessed sample has another answer as its output (n = 0)."
        return parts.only_a_reason(title, rows["note"][0] or reason)
    figure, (gap, steps, counts, recovery) = theme.panels(4, columns=2, size=(4.8, 3.0), least=4)
    figure.suptitle(title)
    parts.gap_panels(gap, steps, rows, "Wrong − correct logit")
    gap.set_title("(a) Logit lens")
    steps.set_title("(b) What each component adds")

    stacked = np.zeros(rows.height)
    for name, (label, colour) in COMPONENTS.items():
        own = column(rows, f"crossovers_{name}")
        counts.bar(
            rows["layer"], own, bottom=stacked, color=colour, label=f"{label}: {own.sum():.0f}"
        )
        stacked = stacked + own
    parts.layer_axis(counts, rows)
    counts.set(title="(c) Crossover layer and its culprit", ylabel="Samples")
    counts.set_ylim(0, 1.4 * max(stacked.max(), 1))
    counts.yaxis.set_major_locator(MaxNLocator(integer=True))
    counts.legend(fontsize="small", ncols=3, loc="upper center")

    recovery.set_title("(d) Removing the wrong − correct axis")
    _recovery(recovery, ablation.filter(task=POOLED, subset="all", decoding="vocabulary"))
    theme.legend(figure, labelled_artists([gap, steps]))
    return figure


def _recovery(axes: Axes, rows: pl.DataFrame) -> None:
    if not rows["n"].sum():
        theme.say_empty(axes, "No sample has a crossover layer (n = 0).")
        return
    for i, (component, (label, colour)) in enumerate(COMPONENTS.items()):
        names = [("mlp_" if component == "mlp" else "") + name for name in _MEASURES]
        ends = [name + end for name in names for end in ("", "_low", "_high")]
        for j, row in enumerate(parts.with_blanks(rows, *ends).iter_slices(1)):
            x = np.arange(len(names)) + (2 * i + j - 1.5) * 0.2
            heights = [column(row, name)[0] for name in names]
            title = f"{label}, {row['target'][0].replace('crossover ', '')}"
            axes.bar(x, heights, 0.2, color=colour, alpha=0.5 if j else 1, label=title)
            for place, name in zip(x, names, strict=True):
                parts.whiskers(axes, [place], row, name)
                if row[name][0] is None:
                    axes.text(place, 0, " not run", rotation=90, ha="center", size="small")
    axes.axhline(0, color="black", linewidth=0.7)
    axes.set_xticks(range(len(_MEASURES)), _MEASURES.values())
    low, high = axes.get_ylim()
    top = max(high, 0.1)
    axes.set(ylabel=f"Output is the answer again (n={rows['n'][0]})", xlim=(-0.5, 3.5))
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= 1])
    axes.set_ylim(low, top + 0.3 * (top - low))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(fontsize="small", ncols=2, loc="upper center", columnspacing=0.8)


def families_figure(summary: pl.DataFrame, families: dict[str, str], gate: float) -> Figure:
    """Each model's late-attention share from `rewrite_summary`, grouped by family."""
    order = list(dict.fromkeys(families.values()))
    rows = summary.filter(task=POOLED).to_dicts()
    rows.sort(key=lambda row: order.index(families[row["model"]]))
    figure = theme.canvas(8, 1.5 + 0.3 * len(rows))
    axes, palette = figure.subplots(), colours(order)
    for y, row in enumerate(rows):
        colour = palette[families[row["model"]]]
        if row["late_attention"] is None:
            reason = "blocks do not decompose" if row["note"] else "no late crossover"
            axes.text(0.01, y, reason, va="center", color=theme.CONTROL_COLOUR, size="small")
            continue
        if row["late_attention_low"] is not None:
            axes.hlines(y, row["late_attention_low"], row["late_attention_high"], color=colour)
        face = colour if row["gate"] >= gate else "white"
        axes.plot(row["late_attention"], y, "o", color=colour, markerfacecolor=face)
    shown = {families[row["model"]] for row in rows}
    axes.set_yticks(range(len(rows)), [f"{row['model']} (n={row['n_late']})" for row in rows])
    axes.set(xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5))
    theme.legend(
        figure, [key(family, colour, "o") for family, colour in palette.items() if family in shown]
    )
    axes.axvline(0.5, color=theme.CONTROL_COLOUR, linestyle=":")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Late crossovers whose culprit is attention (the rest: MLP)")
    figure.suptitle("Which component overwrites the answer (hollow: its two passes disagree)")
    return figure
