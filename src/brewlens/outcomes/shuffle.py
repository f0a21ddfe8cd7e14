"""How the null gives each sample another answer, from among its own choices."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.core.grouping import codes
from brewlens.core.task import Task
from brewlens.outcomes import priors
from brewlens.outcomes.groups import MEAN_SIZE


@dataclass(frozen=True)
class AnswerShuffle:
    """Samples that share their choices swap answers. Each of the others draws from its own."""

    #: [n]: the true answers.
    answers: Ints
    swaps: Bools
    #: For those that swap: 0, 1, 2, ... for the group, and which class its k-th choice is.
    groups: Ints
    classes: Ints
    #: For the others: the probability of each class.
    odds: Doubles

    @classmethod
    def of_fixed(cls, answers: Ints, n_answers: int, groups: Ints) -> "AnswerShuffle":
        classes = np.broadcast_to(np.arange(n_answers), (len(answers), n_answers))
        everyone = np.ones(len(answers), bool)
        return cls(answers, everyone, codes(groups), classes, np.zeros((0, n_answers)))

    @classmethod
    def of(cls, task: Task, samples: pl.DataFrame, groups: Ints) -> "AnswerShuffle":
        """Answers are never swapped across `groups`."""
        answers = task.labels_of(samples)
        if task.fixed or samples.is_empty():
            return cls.of_fixed(answers, task.n_choices, groups)
        place_of = priors.places(task, samples)
        classes, lists = _as_seen(task, samples, place_of)
        shared = samples.select("program", group=groups, list=lists)
        enough = pl.len() >= MEAN_SIZE * pl.col("group").n_unique()
        enough &= pl.col("program").n_unique() >= MEAN_SIZE
        swaps = shared.select(enough.over("list")).to_series().to_numpy()
        odds = priors.odds(task, samples.filter(~swaps), place_of[~swaps], groups[~swaps])
        return cls(
            answers,
            swaps,
            codes((lists * (groups.max() + 1) + groups)[swaps]),
            classes[swaps],
            odds,
        )

    @property
    def swapped(self) -> Ints:
        """The answers of those that swap, as their group counts its choices."""
        return np.asarray((self.classes == self.answers[self.swaps, None]).argmax(axis=1))

    def draws(self, count: int, rng: np.random.Generator) -> Ints:
        """[count, n]: the answer that each sample is given."""
        drawn = np.empty((count, len(self.answers)), np.int64)
        own, reached = self.swapped, self.odds.cumsum(axis=1)
        by_group, rows = np.argsort(self.groups, kind="stable"), np.flatnonzero(self.swaps)
        for draw in drawn:
            shuffled = own[np.argsort(self.groups + rng.random(len(own)))]
            draw[rows[by_group]] = self.classes[by_group, shuffled]
            threshold = reached[:, -1:] * rng.random((len(reached), 1))
            draw[~self.swaps] = (reached > threshold).argmax(axis=1)
        return drawn

    def kept(self) -> float:
        """The share of the samples that are given their own answer again."""
        pairs = codes(self.groups * self.classes.shape[1] + self.swapped)
        swapping = np.bincount(pairs)[pairs] / np.bincount(self.groups)[self.groups]
        drawing = self.odds[np.arange(len(self.odds)), self.answers[~self.swaps]]
        return float(np.concatenate([swapping, drawing]).mean())


def _as_seen(task: Task, samples: pl.DataFrame, place_of: Ints) -> tuple[Ints, Ints]:
    """Each row's classes by place, or else by text, and a code for the texts in that order."""
    classes = np.tile(np.arange(task.n_choices), (samples.height, 1))
    seen: dict[tuple[str, ...], int] = {}
    lists = np.empty(samples.height, np.int64)
    for row, (own, place) in enumerate(zip(task.choices(samples), place_of.tolist(), strict=True)):
        ranked = sorted(zip(place, own, range(len(own)), strict=False))
        _, texts, classes[row, : len(own)] = zip(*ranked, strict=True)
        lists[row] = seen.setdefault(texts, len(seen))
    return classes, lists
