"""A probe's classes are the answers' texts, so it needs answers that recur. Imports no torch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.core.arrays import Floats, Ints
from brewlens.core.task import Task
from brewlens.lenses.folds import UNSCORED, scored_folds

#: Probes apply if at least this share of the scored rows has an answer that they can have learnt,
LEARNT_SHARE = 0.8
#: which takes so many training rows.
TRAINING_ROWS = 2
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Classes:
    task: Task
    texts: tuple[str, ...]

    @classmethod
    def of(cls, task: Task, examples: pl.DataFrame) -> "Classes":
        """The fixed answers, or else every text that is the answer of one of all `examples`."""
        return cls(task, task.answers if task.fixed else tuple(sorted(set(examples["answer"]))))

    def labels(self, texts: Sequence[str] | pl.Series) -> Ints:
        """Each text's class, or one past the last for a text that is no class."""
        index = {text: i for i, text in enumerate(self.texts)}
        return np.array([index.get(text, len(index)) for text in texts], np.int64)

    def among_choices(self, probs: Floats, rows: pl.DataFrame) -> Floats:
        """[n, L, classes] to the rows' own choices and a residual class. Fixed answers stay.

        For open answers the residual class is the best of all other classes. Otherwise it takes
        all where no choice is a class, since a tie would go to the first choice.
        """
        if self.task.fixed:
            return probs
        offered = self.task.offered(rows)
        columns = np.full((rows.height, self.task.n_choices + 1), len(self.texts))
        columns[:, :-1][offered] = self.labels([c for own in self.task.choices(rows) for c in own])
        padded = np.pad(probs, ((0, 0), (0, 0), (0, 1)))
        own = np.take_along_axis(padded, columns[:, None], axis=2)
        if self.task.kind.open:
            np.put_along_axis(padded, columns[:, None], 0, axis=2)
            own[..., -1] = padded.max(axis=2)
        else:
            own[..., -1] = own.sum(axis=2) == 0
        return np.asarray(own / own.sum(axis=2, keepdims=True))


def why_unlearnable(rows: pl.DataFrame) -> str | None:
    """Why no classifier can learn the `answer` of rows in these folds, if none can."""
    rows = rows.filter(~pl.col("residual"))
    answers, fold, learnt = rows["answer"].to_numpy(), rows["fold"].to_numpy(), 0
    start = "probes cannot apply, since a probe's classes are the answers' texts, and"
    if (count := rows["answer"].n_unique()) > MOST_CLASSES:
        return f"{start} there are {count:,}, over the limit of {MOST_CLASSES:,}"
    for k in scored_folds(fold):
        trained = Counter(answers[fold != k])
        if len(trained) < 2:
            return f"{start} the training rows have fewer than two different ones"
        learnt += sum(trained[answer] >= TRAINING_ROWS for answer in answers[fold == k])
    if learnt >= LEARNT_SHARE * (scored := np.count_nonzero(fold != UNSCORED)):
        return None
    return (
        f"{start} only {learnt:,} of {scored:,} samples have an answer that {TRAINING_ROWS} or "
        f"more training rows share, where {LEARNT_SHARE:.0%} must"
    )
