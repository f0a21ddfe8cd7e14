"""Figures 5 and 6: a probe's training, epoch by epoch."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brewlens.figures import theme
from brewlens.figures.marks import key

#: The probe's blue, darker with depth.
_DEPTHS = ["#A5CFE8", "#5FA8D3", theme.LENS_COLOURS["probe"], "#004A75", "#001F33"]


def curves_figure(curves: pl.DataFrame, chance: float, title: str) -> Figure:
    """Accuracy and loss at a few evenly spaced layers."""
    figure, (accuracy, loss) = theme.panels(2, size=(4.4, 3.0))
    layers = np.unique(np.linspace(0, curves["layer"].n_unique() - 1, len(_DEPTHS)).round())
    for layer, colour in zip(layers.astype(int), _DEPTHS, strict=False):
        rows = curves.filter(pl.col("layer") == layer)
        for axes, measure in ((accuracy, "accuracy"), (loss, "loss")):
            axes.plot(rows["epoch"], rows[f"test_{measure}"], c=colour, label=f"Layer {layer}")
            axes.plot(rows["epoch"], rows[f"train_{measure}"], "--", c=colour, linewidth=0.9)
    accuracy.axhline(chance, color=theme.CONTROL_COLOUR, linestyle=":", label="Chance")
    loss.axhline(-np.log(chance), color=theme.CONTROL_COLOUR, linestyle=":")
    accuracy.set(title="(a) Accuracy", xlabel="Epoch", ylabel="Accuracy", ylim=(0, 1.02))
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    loss.set(title="(b) Loss", xlabel="Epoch", ylabel="Mean cross-entropy (nats)", ylim=(0, None))
    styles = key("Held out", "black", line="-"), key("Training", "black", line="--", linewidth=0.9)
    theme.legend(figure, [*theme.labelled_artists([accuracy]), *styles])
    figure.suptitle(f"{title}: probes trained by SGD")
    return figure


def heatmap_figure(curves: pl.DataFrame, chance: float, title: str) -> Figure:
    """Held-out accuracy at every layer and epoch."""
    figure = theme.canvas(7.5, 3.2 if theme.is_narrow() else 4.2)
    axes = figure.subplots()
    layers = curves["layer"].n_unique()
    grid = curves.sort("layer", "epoch")["test_accuracy"].to_numpy().reshape(layers, -1)
    extent = (0.5, grid.shape[1] + 0.5, -0.5, layers - 0.5)
    image = axes.imshow(
        grid,
        theme.HEATMAP,
        aspect="auto",
        interpolation="nearest",
        vmin=0,
        vmax=1,
        origin="lower",
        extent=extent,
    )
    axes.set(title=f"{title}: probes trained by SGD", xlabel="Epoch", ylabel="Layer")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label = "Held-out accuracy (white line: chance)"
    bar = figure.colorbar(image, label=label, format=PercentFormatter(1))
    bar.ax.axhline(chance, color="white")
    return figure
