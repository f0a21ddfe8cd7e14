"""The permutation null: lenses and output stay, and the answers are shuffled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from brewlens.core.arrays import Doubles, Floats
from brewlens.core.grouping import codes, group_totals
from brewlens.outcomes.shuffle import AnswerShuffle

#: With hundreds of answers, columns are turned into floats a few at a time.
_VALUES_PER_BLOCK = 4_000_000


class AnswerNull:
    """Sums under the null, from [n, answers, columns]: what each sample adds under each answer."""

    def __init__(
        self,
        shuffle: AnswerShuffle,
        programs: ArrayLike,
        permutations: int,
        rng: np.random.Generator,
    ) -> None:
        self.shuffle, self._swapped = shuffle, shuffle.swapped
        n, n_answers = len(shuffle.answers), shuffle.classes.shape[1]
        picked = (shuffle.draws(permutations, rng) + np.arange(n) * n_answers).ravel()
        self._picks = sparse.csr_array(
            (np.ones(picked.size, np.float32), picked, np.arange(permutations + 1) * n),
            shape=(permutations, n * n_answers),
        )
        self._sizes = np.bincount(shuffle.groups)
        self._frequencies = group_totals(np.eye(n_answers)[self._swapped], shuffle.groups)
        self._frequencies /= self._sizes[:, None]
        distinct = np.unique(
            np.column_stack([shuffle.groups, codes(programs)[shuffle.swaps]]), axis=0
        )
        self._programs = np.bincount(distinct[:, 0])

    def observed(self, possible: NDArray[Any]) -> NDArray[Any]:
        """What each sample adds under its true answer, as [n, columns]."""
        return np.asarray(possible[np.arange(len(possible)), self.shuffle.answers])

    def sums(self, possible: NDArray[Any]) -> Floats:
        """The column sums in each permutation, as [permutations, columns]."""
        return _in_blocks(lambda part: self._picks @ part.reshape(-1, part.shape[2]), possible)

    def expected(self, possible: NDArray[Any]) -> Doubles:
        """[n, columns] that sum to the exact mean over all shuffles."""
        return _in_blocks(self._expected, possible)

    def _expected(self, possible: NDArray[Any]) -> Doubles:
        shuffle, found = self.shuffle, np.empty(possible.shape[::2])
        found[~shuffle.swaps] = np.einsum("nk,nkc->nc", shuffle.odds, possible[~shuffle.swaps])
        if shuffle.swaps.any():
            aligned = possible[np.flatnonzero(shuffle.swaps)[:, None], shuffle.classes]
            found[shuffle.swaps] = self._shared_out(aligned.astype(np.float64))
        return found

    def _shared_out(self, possible: Doubles) -> Doubles:
        """The mean over all permutations, for the samples that swap.

        The mean is shared out so that resampling these rows beside the observed ones gives the
        spread of the excess. A row is what its lenses earn on its group's answers, plus
        how much easier its own answer is for that group's lenses: a lens that always
        says "3" then leaves no residual.
        """
        groups, answers = self.shuffle.groups, self._swapped
        by_lenses = np.einsum("nk,nkc->nc", self._frequencies[groups], possible)
        by_answer = group_totals(possible, groups) / self._sizes[:, None, None]
        overall = np.einsum("sk,skc->sc", self._frequencies, by_answer)
        fitted = by_lenses + by_answer[groups, answers] - overall[groups]
        # Fitting on g programs shrinks the residuals' variance by (g - 1) / g. Undo that.
        residuals = possible[np.arange(len(answers)), answers] - fitted
        stretch = np.sqrt(self._programs / np.maximum(self._programs - 1, 1))[groups]
        extra = (stretch - 1)[:, None] * (residuals - residuals.mean(axis=0))
        return np.asarray(fitted - (extra - extra.mean(axis=0)))


def _in_blocks(function: Callable[[NDArray[Any]], Any], possible: NDArray[Any]) -> NDArray[Any]:
    step = max(1, _VALUES_PER_BLOCK // max(possible[..., 0].size, 1))
    starts = range(0, possible.shape[2], step)
    return np.hstack([function(possible[..., start : start + step]) for start in starts])
