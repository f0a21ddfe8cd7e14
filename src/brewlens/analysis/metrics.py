"""Every share, onset and duration as a function of column sums.

Sums add up over samples, tasks and models, and are all that a resample or a permutation changes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from brewlens.analysis.intervals import divide
from brewlens.core.arrays import Doubles
from brewlens.outcomes.shares import AMONG
from brewlens.outcomes.taxonomy import OUTCOMES, UNLABELLED, Verdicts

PAPER_LAYERS = ("fpcl", "fjc", "delta_brew")
CONTROL_LAYERS = ("csd_onset", "onset_gap", "stable_probe_onset", "stable_csd_onset", "stable_gap")
LAYERS = PAPER_LAYERS + CONTROL_LAYERS
COLUMNS = (
    *LAYERS,
    *(f"has_{name}" for name in LAYERS),
    *OUTCOMES,
    "sample",
    "correct",
    "no_fjc",
    "no_fjc_correct",
    "only_fpcl",
    "only_fpcl_correct",
    *(f"among_{name}" for name in OUTCOMES),
)


class Metric(NamedTuple):
    """`scale` × Σ numerator / Σ denominator."""

    name: str
    numerator: str
    denominator: str
    scale: float = 1.0

    @property
    def columns(self) -> tuple[int, int]:
        return COLUMNS.index(self.numerator), COLUMNS.index(self.denominator)

    def of(self, sums: NDArray[Any]) -> Doubles:
        top, bottom = (sums[..., column] for column in self.columns)
        return divide(self.scale * top.astype(np.float64), bottom)


SHARES = (
    *(Metric(f"{outcome}_pct", outcome, f"among_{outcome}", 100) for outcome in OUTCOMES),
    Metric("accuracy_pct", "correct", "sample", 100),
    Metric("overprocessed_per_misresolved", "overprocessed", "misresolved"),
)
FJC_NULL = (
    Metric("fjc_null_accuracy_pct", "only_fpcl_correct", "only_fpcl", 100),
    Metric("fjc_null_accuracy_incl_no_brewing_pct", "no_fjc_correct", "no_fjc", 100),
)


def ratios(n_layers: int | None) -> Iterator[Metric]:
    """The metrics of one model. None is for pooled models, whose layers are summed as depths."""
    yield from SHARES + FJC_NULL
    for name in LAYERS:
        if n_layers is not None:
            yield Metric(f"{name}_mean", name, f"has_{name}")
        yield Metric(f"{name}_norm", name, f"has_{name}", 1 / (n_layers or 1))


def in_depths(sums: NDArray[Any], n_layers: int) -> Doubles:
    """COLUMNS with layers as fractions of the depth, so that models can be added."""
    return np.asarray(sums[..., : len(COLUMNS)] / np.where(np.isin(COLUMNS, LAYERS), n_layers, 1))


def contributions(possible: Verdicts, n_layers: int) -> NDArray[Any]:
    """[n, answers, columns]: COLUMNS, then a one-hot layer for each of PAPER_LAYERS.

    All are small whole numbers, so their float32 sums are exact.
    """
    found: dict[str, NDArray[Any]] = {"correct": possible.correct}
    found["sample"] = np.ones_like(possible.correct)
    for name, layers in possible.layers.items():
        found |= {name: np.nan_to_num(layers), f"has_{name}": ~np.isnan(layers)}
    found |= {name: possible.outcome == code for code, name in enumerate(OUTCOMES)}
    for name, others in AMONG.items():
        found[f"among_{name}"] = np.logical_or.reduce([found[other] for other in others])
    found["among_no_brewing"] &= possible.probed
    found["no_fjc"] = (possible.outcome != UNLABELLED) & ~found["has_fjc"] & possible.probed
    found["only_fpcl"] = found["no_fjc"] & found["has_fpcl"]
    for name in ("no_fjc", "only_fpcl"):
        found[f"{name}_correct"] = found[name] & possible.correct
    one_hots = [possible.layers[name][..., None] == np.arange(n_layers) for name in PAPER_LAYERS]
    smallest = np.min_scalar_type(-n_layers)
    columns = np.stack([found[name].astype(smallest) for name in COLUMNS], axis=-1)
    return np.concatenate([columns, *one_hots], axis=-1)


def median(sums: NDArray[Any], name: str) -> Doubles:
    """The median of one of PAPER_LAYERS, from its histogram in `sums`."""
    histograms = np.split(sums[..., len(COLUMNS) :], len(PAPER_LAYERS), axis=-1)
    reached = histograms[PAPER_LAYERS.index(name)].cumsum(axis=-1)
    n = reached[..., -1:]
    lower, upper = ((reached < rank).sum(axis=-1) for rank in (n / 2, (n + 1) / 2))
    return np.where(n[..., 0] > 0, (lower + upper) / 2, np.nan)
