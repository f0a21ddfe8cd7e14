"""Fits over a handful of model-level numbers. They describe; they do not test a hypothesis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from brewlens.analysis.intervals import LEVEL


class Correlation(NamedTuple):
    n: int
    r: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p: float | None = None


class PowerLaw(NamedTuple):
    n: int
    exponent: float | None = None
    intercept: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    r_squared: float | None = None
    max_residual_dex: float | None = None


def correlation(x: ArrayLike, y: ArrayLike) -> Correlation:
    """Pearson's r over the pairs where both are defined. It takes three that vary."""
    points = np.array([x, y], dtype=float)
    points = points[:, ~np.isnan(points).any(axis=0)]
    n = points.shape[1]
    if n < 3 or np.ptp(points, axis=1).min() < 1e-9:
        return Correlation(n)
    found = stats.pearsonr(*points)
    low, high = found.confidence_interval(LEVEL)
    return Correlation(n, float(found.statistic), float(low), float(high), float(found.pvalue))


def power_law(sizes: ArrayLike, rates: ArrayLike) -> PowerLaw:
    """log10 rate = intercept + exponent · log10 size, by unweighted least squares (E.6.3).

    A rate of zero has no logarithm and is not among the `n` points. A line through two points
    fits by construction, so it gets no measure of fit.
    """
    points = np.array([sizes, rates], dtype=float)
    x, y = np.log10(points[:, (points > 0).all(axis=0)])
    if len(set(x)) < 2:
        return PowerLaw(len(x))
    line = stats.linregress(x, y)
    slope, intercept = float(line.slope), float(line.intercept)
    if len(x) < 3 or np.ptp(y) == 0:
        return PowerLaw(len(x), slope, intercept)
    margin = float(stats.t.ppf((1 + LEVEL) / 2, len(x) - 2) * line.stderr)
    worst = float(np.abs(y - intercept - slope * x).max())
    r_squared = float(line.rvalue**2)
    return PowerLaw(len(x), slope, intercept, slope - margin, slope + margin, r_squared, worst)
