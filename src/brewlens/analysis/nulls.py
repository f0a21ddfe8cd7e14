"""The permutation null: lenses and output stay, and answers are swapped within `null_groups`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from brewlens.analysis.intervals import codes, group_totals
from brewlens.core.arrays import Doubles, Floats, Ints


class AnswerNull:
    """Methods take [n, answers, columns]: what each sample would add under each answer."""

    def __init__(
        self,
        answers: Ints,
        n_answers: int,
        configs: ArrayLike,
        programs: ArrayLike,
        permutations: int,
        rng: np.random.Generator,
    ) -> None:
        self.answers, self.configs = answers, codes(configs)
        n = len(answers)
        #: [permutations, n]: the answer that each sample is given.
        self.draws = np.empty((permutations, n), dtype=np.int64)
        by_group = np.argsort(self.configs, kind="stable")
        for draw in self.draws:
            draw[by_group] = answers[np.argsort(self.configs + rng.random(n))]
        picked = (self.draws + np.arange(n) * n_answers).ravel()
        self._picks = sparse.csr_array(
            (np.ones(picked.size, np.float32), picked, np.arange(permutations + 1) * n),
            shape=(permutations, n * n_answers),
        )
        self._sizes = np.bincount(self.configs)
        self._frequencies = group_totals(np.eye(n_answers)[answers], self.configs)
        self._frequencies /= self._sizes[:, None]
        distinct = np.unique(np.column_stack([self.configs, codes(programs)]), axis=0)
        self._programs = np.bincount(distinct[:, 0])

    def observed(self, possible: NDArray[Any]) -> NDArray[Any]:
        """[n, columns] under the true answers."""
        return np.asarray(possible[np.arange(len(self.answers)), self.answers])

    def sums(self, possible: Floats) -> Floats:
        """[permutations, columns]."""
        return np.asarray(self._picks @ possible.reshape(-1, possible.shape[2]))

    def expected(self, possible: NDArray[Any]) -> Doubles:
        """[n, columns] that sum to the exact mean over all permutations.

        The mean is shared out so that resampling these rows beside the observed ones gives the
        spread of the excess. A row is what its lenses earn on its group's answers, plus
        how much easier its own answer is for that group's lenses: a lens that always
        says "3" then leaves no residual.
        """
        possible = possible.astype(np.float64)
        by_lenses = np.einsum("nk,nkc->nc", self._frequencies[self.configs], possible)
        by_answer = group_totals(possible, self.configs) / self._sizes[:, None, None]
        overall = np.einsum("sk,skc->sc", self._frequencies, by_answer)
        fitted = by_lenses + by_answer[self.configs, self.answers] - overall[self.configs]
        if not len(fitted):
            return np.asarray(fitted)
        # Fitting on g programs shrinks the residuals' variance by (g - 1) / g. Undo that.
        residuals = self.observed(possible) - fitted
        stretch = np.sqrt(self._programs / np.maximum(self._programs - 1, 1))[self.configs]
        extra = (stretch - 1)[:, None] * (residuals - residuals.mean(axis=0))
        return np.asarray(fitted - (extra - extra.mean(axis=0)))
