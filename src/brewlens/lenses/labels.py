"""Any label of the prompts as a probe's classes, with the folds that they are scored on."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.data.labelled import classes_in
from brewlens.lenses.classes import MOST_CLASSES
from brewlens.lenses.folds import UNSCORED, assign_folds, scored_folds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Label:
    """A label as a task of its own, whose answers are the classes."""

    task: Task
    #: As examples are: `id` (the row's number), `answer` (its class), `program` and `fold`.
    rows: pl.DataFrame

    @classmethod
    def in_folds(cls, name: str, rows: pl.DataFrame, folds: int, seed: int) -> "Label":
        """The label of `labelled_frame`'s rows, in folds. All rows of one group share a fold."""
        task, examples = _as_task(name, rows)
        start = f"{rows['where'][0]} and all after it"
        if len(task.answers) < 2:
            raise BrewlensError(
                f"{start}: the label `{name}` is {task.answers[0]!r:.40}, and a probe needs two "
                "classes or more. Add rows of another class."
            )
        splits = set(examples["split"])
        if splits not in ({None}, {"train", "eval"}):
            raise BrewlensError(
                f"{start}: there must be rows to train on and rows to score. Add both splits, or "
                "remove the `split` column to use folds."
            )
        if (groups := examples["program"].n_unique()) < 2:
            raise BrewlensError(f"{start} are one `group`, so none can be held out. Add groups.")
        fold = assign_folds(task, examples, min(folds, groups), False, True, seed)["fold"]
        label = cls(task, examples.with_columns(fold))
        label._require_learnable(rows["where"], "a fold holds all rows of a `group`")
        return label

    @classmethod
    def across(cls, name: str, train: pl.DataFrame, test: pl.DataFrame) -> "Label":
        """The rows of `train`, which only train, and then those of `test`, which are scored."""
        rows = pl.concat([train, test])
        task, examples = _as_task(name, rows)
        fold = np.repeat(np.array([UNSCORED, 0], np.int32), [train.height, test.height])
        label = cls(task, examples.with_columns(fold=fold))
        label._require_learnable(rows["where"], "classes are matched by their text")
        return label

    @cached_property
    def classes(self) -> Ints:
        return self.task.labels(self.rows["answer"])

    @cached_property
    def fold(self) -> Ints:
        return self.rows["fold"].to_numpy().astype(np.int64)

    @property
    def scored(self) -> Ints:
        return np.flatnonzero(self.fold != UNSCORED)

    def held_out(self) -> Iterable[Bools]:
        """The rows of each fold that is scored."""
        return (self.fold == k for k in scored_folds(self.rows["fold"].to_numpy()))

    @cached_property
    def trained(self) -> Bools:
        """[n, classes]: which classes occur outside each scored row's fold."""
        known = np.zeros((len(self.fold), len(self.task.answers)), bool)
        for held_out in self.held_out():
            known[np.ix_(held_out, np.unique(self.classes[~held_out]))] = True
        return known

    def _require_learnable(self, where: pl.Series, cause: str) -> None:
        scored = self.scored
        new = scored[~self.trained[scored, self.classes[scored]]]
        if not len(new):
            return
        said = (
            f"For {len(new):,} of {len(scored):,} rows no training row has the same "
            f"`{self.task.name}`, as for {self.rows['answer'][int(new[0])]!r:.40} at "
            f"{where[int(new[0])]}; {cause}."
        )
        if 2 * len(new) > len(scored):
            raise BrewlensError(f"{said} Give each class more rows, in several groups.")
        log.warning(f"{said} They count as wrong.")


def _as_task(name: str, rows: pl.DataFrame) -> tuple[Task, pl.DataFrame]:
    answer = pl.Series(classes_in(rows, name), dtype=pl.String)
    if (count := answer.n_unique()) > MOST_CLASSES:
        raise BrewlensError(
            f"The label `{name}` has {count:,} classes, and the limit is {MOST_CLASSES:,}. Put its "
            "values in bins."
        )
    examples = rows.select(
        id=pl.int_range(pl.len()),
        answer=answer,
        config=answer,
        program="group",
        split="split",
        residual=False,
    )
    return Task(name, name, tuple(answer.unique().sort())), examples
