"""Seeded 95% percentile bootstrap, over samples or over clusters of samples such as programs.

Every statistic here is a function of column sums, so a resample is a row of weights and all
statistics come from one matrix product.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from brewlens.core.arrays import Doubles, Floats
from brewlens.core.grouping import codes, group_totals
from brewlens.core.settings import BootstrapSettings

LEVEL = 0.95

_WEIGHTS_PER_BLOCK = 4_000_000
# A multinomial draw costs about this many index draws for each category.
_MULTINOMIAL_COST = 8


class Estimate(NamedTuple):
    """A value and its interval's ends, as scalars or an entry per column. NaN is undefined."""

    value: Any
    low: Any
    high: Any


@dataclass(frozen=True)
class Bootstrap:
    """The same seed and data give the same interval, whatever was computed before."""

    resamples: int = 10_000
    seed: int | Sequence[int] = 0

    @classmethod
    def of(cls, statistics: BootstrapSettings) -> "Bootstrap":
        """The bootstrap that the `statistics` section of the config asks for."""
        return cls(statistics["resamples"], statistics["seed"])

    def weights(self, units: int) -> Iterator[Floats]:
        """Blocks of [resamples, units]: how often each resample holds each unit."""
        rng = np.random.default_rng(self.seed)
        block = max(1, _WEIGHTS_PER_BLOCK // max(units, 1))
        for start in range(0, self.resamples, block):
            counts = np.empty((min(block, self.resamples - start), units), dtype=np.float32)
            for row, drawn in zip(counts, rng.integers(units, size=counts.shape), strict=True):
                row[:] = np.bincount(drawn, minlength=units)
            yield counts

    def sums(self, values: NDArray[Any], clusters: ArrayLike | None = None) -> NDArray[Any]:
        """Column sums of `values` [n, c] in each resample: [resamples, c].

        The weights depend on the seed and the units alone, never on the values.
        """
        units = _unit_totals(values, clusters)
        # Transposed, so that each statistic's resamples lie together in memory.
        return np.hstack([units.T @ block.T for block in self.weights(len(units))]).T

    def ratio(
        self, numerator: ArrayLike, denominator: ArrayLike, clusters: ArrayLike | None = None
    ) -> Estimate:
        """Σ numerator / Σ denominator over the rows of two [n] or [n, c] arrays.

        One unit says nothing about spread, so its interval is NaN.
        """
        top, bottom = np.broadcast_arrays(np.asarray(numerator, float), np.asarray(denominator))
        units = _unit_totals(np.column_stack([top, bottom]), clusters)
        value = divide(*np.split(units.sum(axis=0), 2))
        low, high = band(divide(*np.split(self._sums_of_few_kinds(units), 2, axis=1)))
        enough = np.count_nonzero(np.split(units, 2, axis=1)[1], axis=0) > 1
        parts = value, np.where(enough, low, np.nan), np.where(enough, high, np.nan)
        return Estimate(*(part if top.ndim > 1 else float(part[0]) for part in parts))

    def mean(self, values: ArrayLike, clusters: ArrayLike | None = None) -> Estimate:
        """The mean of [n], or of each column of [n, c], leaving out NaN.

        For a paired difference, pass the differences.
        """
        numbers = np.asarray(values, dtype=float)
        return self.ratio(np.nan_to_num(numbers), ~np.isnan(numbers), clusters)

    def _sums_of_few_kinds(self, units: Doubles) -> Doubles:
        """Like `sums`, and far quicker where most units are alike, as with right or wrong."""
        kinds, counts = np.unique(units, axis=0, return_counts=True)
        if not 0 < len(kinds) <= max(len(units) // _MULTINOMIAL_COST, _MULTINOMIAL_COST):
            return self.sums(units)
        rng = np.random.default_rng(self.seed)
        return np.asarray(rng.multinomial(len(units), counts / len(units), self.resamples) @ kinds)


def divide(numerator: NDArray[Any], denominator: NDArray[Any]) -> Doubles:
    """NaN where there is nothing to divide by."""
    blank = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), np.nan)
    return np.divide(numerator, denominator, out=blank, where=denominator > 0, dtype=np.float64)


def band(draws: NDArray[Any]) -> tuple[Doubles, Doubles]:
    """The central 95% of [draws] or [draws, c], leaving out the draws that are NaN."""
    ordered = np.sort(np.ascontiguousarray(np.atleast_2d(draws.T)), axis=1)  # NaN sorts last.
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    at = np.array([[(1 - LEVEL) / 2], [(1 + LEVEL) / 2]]) * last
    below, above = (ordered[np.arange(len(last)), f(at).astype(int)] for f in (np.floor, np.ceil))
    low, high = (below + (above - below) * (at % 1)).reshape(2, *draws.shape[1:])
    return low, high


def _unit_totals(values: NDArray[Any], clusters: ArrayLike | None) -> NDArray[Any]:
    return values if clusters is None else group_totals(values, codes(clusters))
