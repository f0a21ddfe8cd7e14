"""Column sums of a set of samples: as observed, in each resample and in each permutation."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.metrics import COLUMNS, in_depths
from brewlens.analysis.nulls import AnswerNull
from brewlens.core.arrays import Ints
from brewlens.core.grouping import codes, group_totals
from brewlens.core.task import Task
from brewlens.outcomes.shuffle import AnswerShuffle


@dataclass(frozen=True)
class Resampling:
    """The `statistics` section of the config."""

    resamples: int = 10_000
    permutations: int = 200
    seed: int = 0

    def stream(self, task: Task, purpose: int) -> list[int]:
        """A seed that all models share, and that is independent between tasks and purposes."""
        return [self.seed, zlib.crc32(task.name.encode()), purpose]

    def null(self, task: Task, samples: pl.DataFrame, groups: Ints) -> AnswerNull:
        rng = np.random.default_rng(self.stream(task, 1))
        shuffle = AnswerShuffle.of(task, samples, groups)
        return AnswerNull(shuffle, samples["program"], self.permutations, rng)


class Tally(NamedTuple):
    """One model's sums. The last axis of each array is the columns of `metrics.contributions`."""

    observed: NDArray[Any]
    by_sample: NDArray[Any]
    by_program: NDArray[Any]
    permuted: NDArray[Any]
    #: The null's exact mean, and its value in the resamples of `by_program`. COLUMNS only.
    expected: NDArray[Any]
    expected_by_program: NDArray[Any]
    #: [2, COLUMNS]: how many samples, and how many programs, add anything to each column.
    units: NDArray[Any]


def tally(
    models: Sequence[NDArray[Any]],
    task: Task,
    samples: pl.DataFrame,
    groups: Ints,
    resampling: Resampling,
) -> list[Tally]:
    """One tally for each model's `contributions` on the same samples.

    Models share their resamples and permutations, so their tallies can be pooled.
    """
    programs, null = codes(samples["program"]), resampling.null(task, samples, groups)
    observed = [null.observed(possible).astype(np.float32) for possible in models]
    expected = [null.expected(possible[..., : len(COLUMNS)]) for possible in models]
    bootstrap = Bootstrap(resampling.resamples, resampling.stream(task, 2))

    def resampled(parts: list[NDArray[Any]], clusters: Ints | None) -> list[Any]:
        sums = bootstrap.sums(np.concatenate(parts, axis=1, dtype=np.float32), clusters)
        return np.split(sums, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)

    def units(rows: NDArray[Any]) -> NDArray[Any]:
        rows = rows[:, : len(COLUMNS)]
        return np.array([np.count_nonzero(x, axis=0) for x in (rows, group_totals(rows, programs))])

    by_sample, by_program = resampled(observed, None), resampled(observed + expected, programs)
    return [
        Tally(
            observed[i].sum(axis=0),
            by_sample[i],
            by_program[i],
            null.sums(possible),
            expected[i].sum(axis=0),
            by_program[len(models) + i],
            units(observed[i]),
        )
        for i, possible in enumerate(models)
    ]


def pool_tasks(first: Tally, second: Tally) -> Tally:
    """Both tasks' samples together, each task resampled on its own."""
    return Tally(*(a + b for a, b in zip(first, second, strict=True)))


def pool_models(tallies: Sequence[Tally], depths: Sequence[int]) -> Tally:
    """The records of all models together. A sample's records are resampled as one."""
    *sums, units = zip(*tallies, strict=True)
    pooled: list[Any] = [sum(map(in_depths, parts, depths)) for parts in sums]
    return Tally._make([*pooled, np.max(units, axis=0)])
