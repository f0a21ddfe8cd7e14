"""Loops against their unrolled twins (F.7)."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from brewlens.figures import theme
from brewlens.figures.causal import parts
from brewlens.figures.marks import column, labelled_artists

_ARMS = {
    "treatment": ("Loop's MLP", parts.COMPONENTS["mlp"][1]),
    "attention": ("Loop's attention", parts.COMPONENTS["attention"][1]),
    "random_donor": ("Random donor's MLP", theme.CONTROL_COLOUR),
}


def twins_figure(model: str, by_layer: pl.DataFrame, transplant: pl.DataFrame) -> Figure:
    """From one model's rows of `twin_by_layer` and `twin_transplant`."""
    title = f"Loops against their unrolled twins: {model}"
    if not by_layer["n"].sum():
        return parts.only_a_reason(title, by_layer["note"][0] or "There are no twins (n = 0).")
    figure, (gap, steps, bars) = theme.panels(3, size=(3.9, 3.0), least=2.9)
    figure.suptitle(title)
    parts.gap_panels(gap, steps, by_layer, "Answer's logit, loop − unrolled")
    gap.set_title("(a) Logit lens")
    steps.set_title("(b) What each component adds")
    bars.set_title("(c) Transplant into wrong unrolled twins")
    if not transplant["n"].sum():
        theme.say_empty(bars, "No unrolled twin was wrong (n = 0).")
        theme.legend(figure, labelled_artists(figure.axes))
        return figure
    treated = transplant.filter(arm="treatment")
    for i, (arm, (label, colour)) in enumerate(_ARMS.items()):
        rows, x = transplant.filter(arm=arm), np.arange(treated.height) + (i - 1) * 0.27
        bars.bar(x, column(rows, "delta_logit"), 0.27, color=colour, label=label)
        parts.whiskers(bars, x, rows, "delta_logit")
    bars.axhline(0, color="black", linewidth=0.7)
    bars.axhline(treated["gap"][0], color="black", linestyle="--", label="Gap at the output")
    names = [f"{target.capitalize()}\nn={n}" for target, n in treated.select("target", "n").rows()]
    bars.set_xticks(range(treated.height), names)
    bars.set_ylabel("Gain in the answer's logit")
    theme.legend(figure, labelled_artists(figure.axes))
    return figure
