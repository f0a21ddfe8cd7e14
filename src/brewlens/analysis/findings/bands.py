"""Intervals that resample programs, and hold for every estimate of a run at once.

To first order an estimate's error is a sum over programs, so a resample is a row of random weights
(the multiplier bootstrap), and the largest studentised error of a run is one matrix product.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtrit

from brewlens.analysis.intervals import LEVEL, Estimate, divide
from brewlens.core.arrays import Doubles, Ints

#: Enough for the 95% point of a maximum, however many estimates it is taken over.
DRAWS = 2000
#: The critical value of one estimate alone.
UNCORRECTED = float(ndtri((1 + LEVEL) / 2))
#: Samples of different folds train each other's classifiers, which adds up to 2/π to the variance
#: of a cross-validated accuracy. Two classes and no signal are the worst case.
_CROSS_FITTED = (1 + 2 / np.pi) ** 0.5


@dataclass(frozen=True)
class Contrast:
    """Estimates of one shape, as fractions. NaN is undefined."""

    value: Doubles
    #: [programs, ...]: what each program adds to the error.
    influence: Doubles
    #: How many programs of equal size would say as much.
    programs: Doubles
    n: Ints

    def __sub__(self, other: "Contrast") -> "Contrast":
        return Contrast(
            self.value - other.value,
            self.influence - other.influence,
            np.minimum(self.programs, other.programs),
            self.n,
        )

    def __getitem__(self, index: Any) -> "Contrast":
        """Along the last axis."""
        return Contrast(*(array[..., index] for array in vars(self).values()))

    def cross_fitted(self) -> "Contrast":
        return replace(self, influence=self.influence * _CROSS_FITTED)

    def band(self) -> "Band":
        error = np.sqrt(np.square(self.influence).sum(axis=0))
        return Band(self.value, error, self.programs, self.n)


def stacked(contrasts: Iterable[Contrast]) -> Contrast:
    """Contrasts of one shape, along a new last axis."""
    fields = zip(*(vars(each).values() for each in contrasts), strict=True)
    return Contrast(*(np.stack(arrays, axis=-1) for arrays in fields))


@dataclass(frozen=True)
class Band:
    """What is kept of a contrast until the run's critical value is known."""

    value: Doubles
    error: Doubles
    programs: Doubles
    n: Ints
    #: A further standard error, which more programs would not shrink.
    lasting: Doubles | float = 0.0
    #: How far from zero an interval reaches at most, unless its estimate is further.
    limit: float = 1.0

    def at(self, critical: float, growth: float = 1.0) -> Estimate:
        """The intervals, or what they would be with `growth` times as many programs."""
        programs = np.maximum(self.programs * growth, 1)
        student = stdtrit(max(programs.min() - 1, 1), ndtr(critical))
        # Wilson's term: programs that all agree do not show that the next one will.
        unseen = critical / 2 / programs
        sampled = student * np.sqrt(self.error**2 / growth + unseen**2)
        half = np.hypot(sampled, critical * self.lasting)
        limit = np.maximum(np.abs(self.value), self.limit)
        low, high = np.maximum(self.value - half, -limit), np.minimum(self.value + half, limit)
        return Estimate(self.value, low, high)


class Clusters:
    """Some samples, each in its program. Methods take arrays with a row for each."""

    def __init__(self, members: Ints, programs: int) -> None:
        self.members, n = members, len(members)
        self._belongs = sparse.csc_array((np.ones(n), members, np.arange(n + 1)), (programs, n))

    def ratio(self, top: NDArray[Any], bottom: NDArray[Any]) -> Contrast:
        """Σ top / Σ bottom, of two [n, columns] arrays."""
        tops, bottoms = np.broadcast_arrays(self._belongs @ top, self._belongs @ bottom)
        total = bottoms.sum(axis=0)
        value = divide(tops.sum(axis=0), total)
        influence = divide(tops - value * bottoms, total)
        effective = divide(total**2, np.square(bottoms).sum(axis=0))
        return Contrast(value, influence, effective, np.rint(total).astype(np.int64))

    def mean(self, values: NDArray[Any]) -> Contrast:
        return self.ratio(values, np.ones((len(values), 1)))


class Programs:
    """One task's programs. All models share its resamples, and tasks are resampled apart."""

    def __init__(self, task: str, programs: pl.Series, seed: int) -> None:
        self._index = {name: index for index, name in enumerate(sorted(set(programs)))}
        rng = np.random.default_rng([seed, zlib.crc32(task.encode()), 3])
        self._weights = rng.standard_normal((DRAWS, len(self._index)), dtype=np.float32)
        #: In each resample, the largest studentised error of all that was claimed.
        self.largest = np.zeros(DRAWS, np.float32)

    def of(self, programs: Iterable[str]) -> Clusters:
        """The samples that have these programs."""
        members = np.array([self._index[name] for name in programs], np.int64)
        return Clusters(members, len(self._index))

    def claim(self, contrast: Contrast) -> Band:
        """Count these estimates among those that the critical value must cover."""
        band = contrast.band()
        varies = band.error > 1e-12
        errors = self._weights @ (contrast.influence[:, varies] / band.error[varies]).astype("f4")
        self.largest = np.maximum(self.largest, np.abs(errors).max(axis=1, initial=0))
        return band


def critical_value(largest: Iterable[NDArray[Any]]) -> float:
    """From each task's `Programs.largest`: the errors that all estimates stay within, at 95%."""
    return max(float(np.quantile(np.max(list(largest), axis=0), LEVEL)), UNCORRECTED)
