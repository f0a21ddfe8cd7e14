"""What changes from layer to layer: sparsity (F.3), overwritten answers (F.6) and loops (F.7)."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.core.task import POOLED
from brewlens.figures import theme
from brewlens.figures.marks import colours, column, curve, key, task_title, whiskers, with_blanks

_COMPONENTS = {
    "attention": ("Attention", theme.COMPONENT_COLOURS["attention"]),
    "mlp": ("MLP", theme.COMPONENT_COLOURS["mlp"]),
}
_MEASURES = {
    "rate": "Rate",
    "vs_random_direction": "Over a\nrandom axis",
    "vs_random_donor": "Over a\ndonor's axis",
    "vs_selection": "Over a\nfalse answer",
}
_TRANSPLANT_ARMS = {
    "treatment": ("Loop's MLP", theme.COMPONENT_COLOURS["mlp"]),
    "attention": ("Loop's attention", theme.COMPONENT_COLOURS["attention"]),
    "random_donor": ("Random donor's MLP", theme.CONTROL_COLOUR),
}


def sparsity_figure(model: str, by_layer: pl.DataFrame, summary: pl.DataFrame) -> Figure:
    """From one model's rows of `sparsity_by_layer` and `sparsity_summary`."""
    figure, panels = theme.panels(summary.height, size=(3.6, 2.9))
    for axes, row in zip(panels, summary.iter_rows(named=True), strict=True):
        for outcome, colour in theme.OUTCOME_COLOURS.items():
            rows = by_layer.filter(task=row["task"], outcome=outcome)
            if rows["n"].sum():
                curve(axes, rows, "layer", "hoyer", colour, theme.outcome_name(outcome))
        finding = "Overprocessed − Resolved: a class is empty"
        if row["gap"] is not None:
            finding = (
                f"Overprocessed − Resolved peaks at {row['gap']:+.4f}\n"
                f"(layer {row['gap_layer']}; shuffled {row['null_gap']:+.4f}, "
                f"p={row['p_value']:.3f})"
            )
        axes.set_title(f"{task_title(row['task'])}\n{finding}", fontsize="small")
        axes.set(xlabel="Layer", ylabel="Hoyer sparsity")
    return theme.finished(figure, f"Sparsity of the last token's state: {model}")


def rewrite_figure(model: str, by_layer: pl.DataFrame, ablation: pl.DataFrame) -> Figure:
    """From one model's rows of `rewrite_by_layer` and `rewrite_ablation`, pooled over tasks."""
    title = f"Where Overprocessed answers are overwritten: {model}"
    rows = by_layer.filter(task=POOLED)
    if not rows["n"].sum():
        reason = "No Overprocessed sample has another answer as its output (n = 0)."
        return theme.titled_blank(title, rows["note"][0] or reason)
    figure, (gap, steps, counts, recovery) = theme.panels(4, columns=2, size=(4.8, 3.0), least=4)
    figure.suptitle(title)
    _gap_panels(gap, steps, rows, "Wrong − correct logit")

    stacked = np.zeros(rows.height)
    for name, (label, colour) in _COMPONENTS.items():
        own = column(rows, f"crossovers_{name}")
        total = f"{label}: {own.sum():.0f}"
        counts.bar(rows["layer"], own, bottom=stacked, color=colour, label=total)
        stacked = stacked + own
    _layer_axis(counts, rows)
    counts.set(title="(c) Crossover layer and its culprit", ylabel="Samples")
    counts.set_ylim(0, 1.4 * max(stacked.max(), 1))
    counts.yaxis.set_major_locator(MaxNLocator(integer=True))
    counts.legend(fontsize="small", ncols=3, loc="upper center")

    recovery.set_title("(d) Removing the wrong − correct axis")
    _recovery(recovery, ablation.filter(task=POOLED, subset="all", decoding="vocabulary"))
    theme.legend(figure, theme.labelled_artists([gap, steps]))
    return figure


def _recovery(axes: Axes, rows: pl.DataFrame) -> None:
    if not rows["n"].sum():
        theme.say_empty(axes, "No sample has a crossover layer (n = 0).")
        return
    for i, (component, (label, colour)) in enumerate(_COMPONENTS.items()):
        names = [("mlp_" if component == "mlp" else "") + name for name in _MEASURES]
        ends = [name + end for name in names for end in ("", "_low", "_high")]
        for j, row in enumerate(with_blanks(rows, *ends).iter_slices(1)):
            x = np.arange(len(names)) + (2 * i + j - 1.5) * 0.2
            heights = [column(row, name)[0] for name in names]
            title = f"{label}, {row['target'][0].replace('crossover ', '')}"
            axes.bar(x, heights, 0.2, color=colour, alpha=0.5 if j else 1, label=title)
            for place, name in zip(x, names, strict=True):
                whiskers(axes, [place], row, name)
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
    theme.legend(figure, [key(family, palette[family], "o") for family in order if family in shown])
    axes.axvline(0.5, color=theme.CONTROL_COLOUR, linestyle=":")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Late crossovers whose culprit is attention (the rest: MLP)")
    figure.suptitle("Which component overwrites the answer (hollow: its two passes disagree)")
    return figure


def twins_figure(model: str, by_layer: pl.DataFrame, transplant: pl.DataFrame) -> Figure:
    """From one model's rows of `twin_by_layer` and `twin_transplant`."""
    title = f"Loops against their unrolled twins: {model}"
    if not by_layer["n"].sum():
        return theme.titled_blank(title, by_layer["note"][0] or "There are no twins (n = 0).")
    figure, (gap, steps, bars) = theme.panels(3, size=(3.9, 3.0), least=2.9)
    _gap_panels(gap, steps, by_layer, "Answer's logit, loop − unrolled")
    bars.set_title("(c) Transplant into wrong unrolled twins")
    if not transplant["n"].sum():
        theme.say_empty(bars, "No unrolled twin was wrong (n = 0).")
        return theme.finished(figure, title)
    treated = transplant.filter(arm="treatment")
    for i, (arm, (label, colour)) in enumerate(_TRANSPLANT_ARMS.items()):
        rows, x = transplant.filter(arm=arm), np.arange(treated.height) + (i - 1) * 0.27
        bars.bar(x, column(rows, "delta_logit"), 0.27, color=colour, label=label)
        whiskers(bars, x, rows, "delta_logit")
    bars.axhline(0, color="black", linewidth=0.7)
    bars.axhline(treated["gap"][0], color="black", linestyle="--", label="Gap at the output")
    names = [f"{target.capitalize()}\nn={n}" for target, n in treated.select("target", "n").rows()]
    bars.set_xticks(range(treated.height), names)
    bars.set_ylabel("Gain in the answer's logit")
    return theme.finished(figure, title)


def _layer_axis(axes: Axes, by_layer: pl.DataFrame) -> None:
    """Layers along x, with the late segment shaded."""
    late = by_layer.filter("late")["layer"]
    axes.axvspan(late[0] - 0.5, late[-1] + 0.5, color="#EEEEEE", zorder=0, label="Late segment")
    axes.set(xlabel="Layer", xlim=(-0.5, by_layer.height - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _gap_panels(gap: Axes, steps: Axes, by_layer: pl.DataFrame, quantity: str) -> None:
    """A logit gap by layer, and what attention and MLP add to it at each."""
    mean = f"Mean, n={by_layer['n'][0]}"
    curve(gap, by_layer, "layer", "gap", theme.LENS_COLOURS["logit_lens"], mean)
    for name, (label, colour) in _COMPONENTS.items():
        curve(steps, by_layer, "layer", name, colour, label)
    gap.set(title="(a) Logit lens", ylabel=quantity)
    steps.set(title="(b) What each component adds", ylabel="Change in that gap")
    for axes in (gap, steps):
        axes.axhline(0, color=theme.CONTROL_COLOUR, linewidth=0.7)
        _layer_axis(axes, by_layer)
