"""Whether pairs are followed and where they are handed over, from stored shifts and effects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brewlens.core.arrays import Doubles
from brewlens.core.grouping import row_codes
from brewlens.storage.lens_files import matrix

#: A shift of this size or less is no shift.
TIE = 1e-3
#: The effect from which the last token holds the answer.
_HANDED_OVER = 0.5
#: The pairs that differ in one cause. A swap twin is their control.
ONE_CAUSE = pl.col("kind") != "swap"

_LEVEL = 0.05
#: Fixed, so that the model's job and the tables agree on what is followed. Blocks bound memory.
_NULL_DRAWS, _BLOCKS = 2000, 20
#: Fewer inert twins say too little about their 95th percentile.
_MIN_INERT = 5
#: Fewer answers have too few orders for any rate to stand out.
_MIN_RELABELLED = 5


class FollowTest(NamedTuple):
    """The share of pairs that are followed, the central 95% of its null, and a one-sided p."""

    rate: float
    null_low: float
    null_high: float
    p: float

    @property
    def followed(self) -> bool:
        return self.p < _LEVEL


def follows(shift: ArrayLike) -> Doubles:
    """Each shift's score: 1 if positive, 0 if negative and a half if tied, so chance is a half."""
    shifts = np.asarray(shift, float)
    return np.asarray((1 + np.sign(shifts) * (np.abs(shifts) > TIE)) / 2)


def follow_test(pairs: pl.DataFrame, answers: Sequence[str]) -> FollowTest:
    """Test one task's rows of `handover.parquet` against their `null_rates`."""
    if pairs.is_empty():
        return FollowTest(np.nan, np.nan, np.nan, np.nan)
    rate, null = follows(pairs["shift"].to_numpy()).mean(), null_rates(pairs, answers)
    low, high = np.quantile(null, [0.025, 0.975]).tolist()
    return FollowTest(float(rate), low, high, permutation_p(rate, null))


def permutation_p(rate: float, null: Doubles) -> float:
    return float((1 + (null >= rate).sum()) / (1 + len(null)))


def null_rates(pairs: pl.DataFrame, answers: Sequence[str]) -> Doubles:
    """The shares of the pairs that would be followed with the same shifts, answers relabelled.

    A random network answers each change of digit in a fixed way, so its pairs are no independent
    coins, and their rate is not a half however many there are. Relabelling keeps that. With few
    answers, each program's sign is flipped instead.
    """
    shift, rng = pairs["shift"].to_numpy(), np.random.default_rng(0)
    if len(answers) >= _MIN_RELABELLED:
        moved, rows = matrix(pairs["answer_shifts"]), np.arange(pairs.height)
        own, other = (
            np.array([answers.index(answer) for answer in pairs[name]])
            for name in ("answer", "counterfactual_answer")
        )
        orders = rng.random((_NULL_DRAWS, len(answers))).argsort(axis=1)
        shams = (
            moved[rows, order[:, own]] - moved[rows, order[:, other]]
            for order in np.split(orders, _BLOCKS)
        )
    else:
        program = row_codes(pairs, "program")
        size = _NULL_DRAWS // _BLOCKS, len(shift)
        shams = (shift * rng.choice([-1, 1], size)[:, program] for _ in range(_BLOCKS))
    return np.concatenate([follows(sham).mean(axis=1) for sham in shams])


def noise(pairs: pl.DataFrame) -> float:
    """The 95th percentile of the size of a shift without a cause, in one task.

    That is an inert twin's. A task without them has the shifts of the wrong sign to go by.
    """
    inert = pairs["inert_shift"].drop_nulls().to_numpy()
    if len(inert) >= _MIN_INERT:
        return max(float(np.quantile(np.abs(inert), 0.95)), TIE)
    return max(float(np.quantile(-pairs["shift"].to_numpy(), 0.975)), TIE)


def handover_layer(effects: ArrayLike) -> int | None:
    """The first layer from which the effect [L] stays at a half or more.

    >>> handover_layer([0.0, 0.7, 0.2, 0.5, 1.0])
    3
    """
    stays = np.logical_and.accumulate(np.asarray(effects)[::-1] >= _HANDED_OVER)
    return len(stays) - int(stays.sum()) if stays.any() else None
