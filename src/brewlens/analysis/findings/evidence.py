"""All that the claims about one model on one task rest on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.findings.bands import Contrast, Programs
from brewlens.analysis.findings.next_steps import Supply
from brewlens.analysis.nulls import AnswerNull
from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.outcomes.groups import CONFIGURATION, null_groups
from brewlens.outcomes.shuffle import AnswerShuffle
from brewlens.outcomes.trajectories import Trajectories


@dataclass(frozen=True)
class Evidence:
    traced: Trajectories
    #: Per sample: `fold`, `seen`, and the answers of the baselines `majority` and `ngram`.
    controls: pl.DataFrame
    #: How many examples each answer has, those that only train included.
    class_sizes: Ints
    base: str | None = None
    #: Why some samples have no CSD.
    csd_note: str | None = None
    #: The rows of `analysis.causal.contrasts`, by intervention.
    interventions: dict[str, pl.DataFrame] = field(default_factory=dict)
    #: The task's rows of handover.parquet.
    pairs: pl.DataFrame | None = None
    #: Why the interventions and the hand-over could not run on this task.
    skipped: str | None = None
    supply: Supply = field(default_factory=Supply)

    @property
    def too_small(self) -> Bools:
        """Which of `class_sizes` are below the number of folds."""
        return np.asarray(self.class_sizes < max(self.controls["fold"].n_unique(), 2))

    @property
    def fresh(self) -> Bools:
        """The samples whose answer a probe cannot have learnt by heart from a copy.

        A user's `group` can hold different questions, and those are no copies.
        """
        same = self.traced.samples.select(pl.col("answer").n_unique().over("program") == 1)
        return np.asarray(~(self.controls["seen"] & same.to_series()).to_numpy())

    def baseline_right(self, name: str) -> Doubles:
        return (
            self.controls[name].eq_missing(self.traced.samples["answer"]).to_numpy().astype(float)
        )


class Subset:
    """Some of a model's samples. Methods take arrays with a row for every sample."""

    def __init__(self, traced: Trajectories, rows: Bools, programs: Programs) -> None:
        self.rows, samples = rows, traced.samples.filter(rows)
        self.programs, self.clusters = programs, programs.of(samples["program"])
        groups = null_groups(traced.task, samples)
        within = "" if groups.name == CONFIGURATION else f" (within {groups.name})"
        null = "permuted answers" if traced.task.fixed else "answers dealt again"
        self.null_name = null + within
        self.shuffle = AnswerShuffle.of(traced.task, samples, groups.codes)
        # The null's mean is exact, so no permutation is drawn.
        self._null = AnswerNull(self.shuffle, self.clusters.members, 0, np.random.default_rng(0))

    def mean(self, values: NDArray[Any]) -> Contrast:
        return self.clusters.mean(values[self.rows])

    def beside_null(self, possible: NDArray[Any]) -> tuple[NDArray[Any], Doubles]:
        """What each of the rows adds under its true answer, and on average under the null.

        `possible` is [n, answers, columns]: what each sample would add under each answer.
        """
        return self._null.observed(possible[self.rows]), self._null.expected(possible[self.rows])
