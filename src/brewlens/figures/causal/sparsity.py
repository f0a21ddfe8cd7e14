"""Hoyer sparsity by layer and outcome (F.3)."""

import polars as pl
from matplotlib.figure import Figure

from brewlens.figures import theme
from brewlens.figures.causal.parts import curve
from brewlens.figures.marks import labelled_artists, task_title


def sparsity_figure(model: str, by_layer: pl.DataFrame, summary: pl.DataFrame) -> Figure:
    """From one model's rows of `sparsity_by_layer` and `sparsity_summary`."""
    figure, panels = theme.panels(summary.height, size=(3.6, 2.9))
    figure.suptitle(f"Sparsity of the last token's state: {model}")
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
    theme.legend(figure, labelled_artists(panels))
    return figure
