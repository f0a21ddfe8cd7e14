"""One-sided tests of a mean that stay valid with few programs and with rates near 0 or 1.

Each program gets a random exponential weight, and so does one unseen program with the worst
possible value. The p-value of "the mean exceeds θ" is the chance that the weighted mean does not
(Gaffke's test). For a rate that is the exact binomial test, and for paired rates at θ = 0 the
exact McNemar test. With many programs it becomes the normal test with errors by program.
A saddlepoint formula gives the chance, so no weight is ever drawn.

A p-value is passed around as its normal score z, for which p = Φ(-z).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri, owens_t

from brewlens.core.arrays import Doubles

#: So many programs, those that move an estimate most, enter one by one. The rest are a normal.
_SINGLED_OUT = 48
#: Below this score the saddlepoint formula nears 0 / 0, and no verdict is close.
_NEAR_THE_MEAN = 0.2
#: How far inside its range a mean is tested at least.
_EDGE = 1e-4


@dataclass(frozen=True)
class Tail:
    """The evidence that some means are high. Every array has one column for each mean."""

    value: Doubles
    #: The least that one program's mean could be.
    floor: Doubles
    #: The unseen program's share of the samples.
    unseen: Doubles
    #: [2, programs singled out, means]: each one's part in the error, and its share of the samples.
    singled: Doubles
    #: Of those two numbers for the other programs: the sums [2, means] and products [2, 2, means].
    sums: Doubles
    products: Doubles

    @classmethod
    def of(cls, value: Doubles, influence: Doubles, share: Doubles, limit: float) -> "Tail":
        """From the fields of a `Contrast`, flattened, whose means lie within ±`limit`."""
        order = np.argsort(-(np.abs(influence) + _EDGE * share), axis=0)
        both = np.take_along_axis(np.stack([influence, share]), order[None], axis=1)
        singled, rest = np.split(both, [_SINGLED_OUT], axis=1)
        products = np.einsum("apm,bpm->abm", rest, rest)
        floor, unseen = np.minimum(value, -limit), np.square(share).sum(axis=0)
        return cls(value, floor, unseen, singled, rest.sum(axis=1), products)

    def scores(self, above: Doubles | float, growth: float = 1.0) -> Doubles:
        """The score of each mean being `above` that, if each program came `growth` times."""
        moved = np.stack([np.ones_like(self.value), self.value - above])
        worst = np.minimum(self.floor - above, -_EDGE) * self.unseen
        terms = np.vstack([np.einsum("apm,am->pm", self.singled, moved), worst])
        counts = np.append(np.full(len(terms) - 1, growth), 1)
        mean = growth * np.einsum("am,am->m", self.sums, moved)
        variance = growth * np.einsum("abm,am,bm->m", self.products, moved, moved)
        return _positive(terms, counts, mean, np.maximum(variance, 0))

    def low(self, critical: float) -> Doubles:
        """The lower confidence bounds: the values at which the scores equal `critical`."""
        error = np.sqrt(np.square(self.singled[0]).sum(axis=0) + self.products[0, 0])
        furthest = np.maximum(
            self.value - 3 * critical * (error + critical * self.unseen), self.floor
        )

        def excess(above: Doubles, columns: Doubles) -> Doubles:
            asked = Tail(*(field[..., columns.astype(int)] for field in vars(self).values()))
            return asked.scores(above) - critical

        found = find_root(
            excess,
            (furthest, self.value),
            args=(np.arange(len(self.value)),),
            tolerances={"xatol": 1e-7},
        )
        # Without a root, not even the floor is ruled out.
        return np.where(found.success, found.x, self.floor)


def _positive(terms: Doubles, counts: Doubles, mean: Doubles, variance: Doubles) -> Doubles:
    """The score of Σ term * Gamma(count) + Normal(mean, variance) being positive, by column.

    This is Barndorff-Nielsen's r*. Each column needs a negative term.
    """
    scores = np.asarray((counts @ terms + mean) / np.sqrt(counts @ terms**2 + variance))
    far = scores > _NEAR_THE_MEAN
    terms, mean, variance = terms[:, far], mean[far], variance[far]
    tilt, pole = np.zeros_like(mean), -1 / terms.min(axis=0)
    for _ in range(100):  # Newton's method, kept between zero and the pole.
        tilted = terms / (1 + tilt * terms)
        slope, curvature = variance * tilt - mean - counts @ tilted, counts @ tilted**2 + variance
        if (slope**2 < 1e-14 * curvature).all():
            break
        tilt = np.clip(tilt - slope / curvature, tilt / 2, tilt + 0.8 * (pole - tilt))
    root = np.sqrt(2 * (counts @ np.log1p(tilt * terms) + mean * tilt) - variance * tilt**2)
    scores[far] = root + np.log(tilt * np.sqrt(curvature) / root) / root
    return scores


def critical_score(level: float) -> float:
    """The score that a one-sided test at this level must reach."""
    return float(-ndtri(level))


class LayerSearch:
    """The price of reporting the best of several layers: less, the more alike neighbours are.

    The best score passes z only if the first does, or if one layer does where the layer before it
    did not. The sum of those chances (Hunter's bound) is never above Bonferroni's.
    """

    def __init__(self, influence: Doubles) -> None:
        """`influence` is [programs, layers]: what each program adds to each layer's error."""
        size = np.linalg.norm(influence, axis=0)
        unit = influence / np.where(size > 1e-12, size, np.inf)
        apart, together = (np.linalg.norm(unit[:, 1:] + s * unit[:, :-1], axis=0) for s in (-1, 1))
        # √((1 - r) / (1 + r)), for the correlation r of two neighbours.
        self._unlike = apart / np.maximum(together, 1e-12)

    def p(self, best: float) -> float:
        """The p-value of the best layer's score."""
        return min(float(ndtr(-best) + 2 * owens_t(best, self._unlike).sum()), 1.0)

    def critical(self, level: float) -> float:
        """The score that the best layer must reach at this level."""
        return float(brentq(lambda score: self.p(score) - level, 0, 10))
