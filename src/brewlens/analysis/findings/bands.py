"""Rates and their differences, with errors that count all copies of a program as one.

To first order an estimate's error is a sum over programs. A `Contrast` keeps each program's part,
so that contrasts can be combined, and then tested as `tails` describes.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from brewlens.analysis.findings.tails import Tail
from brewlens.analysis.intervals import divide
from brewlens.core.arrays import Doubles, Ints

#: Samples of different folds train each other's classifiers, which adds up to 2/π to the variance
#: of a cross-validated accuracy. Two classes and no signal are the worst case.
_CROSS_FITTED = (1 + 2 / np.pi) ** 0.5


@dataclass(frozen=True)
class Contrast:
    """An array of rates or of their differences, as fractions, with errors. NaN is undefined."""

    value: Doubles
    #: [programs, ...]: what each program adds to the error, and its share of the samples.
    influence: Doubles
    share: Doubles
    n: Ints

    @property
    def programs(self) -> Doubles:
        """How many programs of equal size would say as much."""
        return np.asarray(1 / np.square(self.share).sum(axis=0))

    @property
    def error(self) -> Doubles:
        return np.asarray(np.linalg.norm(self.influence, axis=0))

    def __neg__(self) -> "Contrast":
        return replace(self, value=-self.value, influence=-self.influence)

    def __sub__(self, other: "Contrast") -> "Contrast":
        return self._with(other, self.value - other.value, self.influence - other.influence)

    def __mul__(self, other: "Contrast") -> "Contrast":
        influence = self.influence * other.value + other.influence * self.value
        return self._with(other, self.value * other.value, influence)

    def _with(self, other: "Contrast", value: Doubles, influence: Doubles) -> "Contrast":
        """A function of two estimates rests on no more programs than the smaller of them."""
        share = np.where(self.programs <= other.programs, self.share, other.share)
        return Contrast(value, influence, share, np.broadcast_to(self.n, value.shape))

    def __getitem__(self, index: Any) -> "Contrast":
        """The estimates at this index of the last axis."""
        return Contrast(*(array[..., index] for array in vars(self).values()))

    def cross_fitted(self) -> "Contrast":
        return replace(self, influence=self.influence * _CROSS_FITTED)


def stacked(contrasts: Iterable[Contrast]) -> Contrast:
    """Stack contrasts of one shape along a new last axis."""
    fields = zip(*(vars(each).values() for each in contrasts), strict=True)
    return Contrast(*(np.stack(arrays, axis=-1) for arrays in fields))


@dataclass(frozen=True)
class Band:
    """One-sided tests and bounds for each estimate of a contrast, in the contrast's shape.

    `growth` asks what a test would give with so many times the programs and the same estimates.
    """

    contrast: Contrast
    #: How far from zero one program's mean can lie.
    limit: float = 1.0

    def above(self, bound: float, growth: float = 1.0) -> Doubles:
        """The normal scores of the p-values for lying above `bound`."""
        return self._shaped(self._upwards.scores(bound, growth))

    def below(self, bound: float, growth: float = 1.0) -> Doubles:
        """The normal scores of the p-values for lying below `bound`."""
        return self._shaped(self._downwards.scores(-bound, growth))

    def low(self, critical: float) -> Doubles:
        return self._shaped(self._upwards.low(critical))

    def high(self, critical: float) -> Doubles:
        return -self._shaped(self._downwards.low(critical))

    @cached_property
    def _upwards(self) -> Tail:
        return self._tail(self.contrast)

    @cached_property
    def _downwards(self) -> Tail:
        return self._tail(-self.contrast)

    def _tail(self, of: Contrast) -> Tail:
        influence, share = (array.reshape(len(array), -1) for array in (of.influence, of.share))
        return Tail.of(of.value.ravel(), influence, share, self.limit)

    def _shaped(self, flat: Doubles) -> Doubles:
        return flat.reshape(self.contrast.value.shape)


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
        return Contrast(value, influence, divide(bottoms, total), np.rint(total).astype(np.int64))

    def mean(self, values: NDArray[Any]) -> Contrast:
        return self.ratio(values, np.ones((len(values), 1)))


class Programs:
    """One task's programs in one order, so that contrasts on different samples can be combined."""

    def __init__(self, programs: Iterable[Hashable]) -> None:
        self._index = {name: index for index, name in enumerate(dict.fromkeys(programs))}

    def of(self, programs: Iterable[Hashable]) -> Clusters:
        """The samples that have these programs."""
        members = np.array([self._index[name] for name in programs], np.int64)
        return Clusters(members, len(self._index))


def clusters_of(programs: Iterable[Hashable]) -> Clusters:
    """The samples that have these programs, where no other samples are set beside them."""
    names = list(programs)
    return Programs(names).of(names)
