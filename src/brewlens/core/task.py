"""What every stage knows about a task, built in or a user's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from brewlens.core.arrays import Bools, Ints

if TYPE_CHECKING:
    import polars as pl

DIGITS = tuple("0123456789")
#: In tables, the model or task of a row that pools them all.
POOLED = "all"
NEUTRAL_TARGET = '# The value of x is "'

#: One set of answers for all rows; a list of `choices` per row; or the whole vocabulary, where a
#: row's `choices` are its answer and some of other rows, for the null.
Kind = Literal["fixed", "choices", "open"]


@dataclass(frozen=True)
class Chat:
    """How a task's prompts go into each model's chat template."""

    system: str | None = None
    #: The start of the assistant's reply, which the answer continues.
    reply: str = ""


@dataclass(frozen=True)
class Task:
    """Stored under `task` in the provenance of `benchmark/{task}.parquet`.

    Lenses have `n_choices` classes, and class k of a row is its k-th choice. Methods that take
    `rows` need their `choices` column, unless the answers are fixed.
    """

    name: str
    title: str
    #: Empty unless `kind` is "fixed".
    answers: tuple[str, ...] = DIGITS
    #: Text between prompt and answer that belongs to the answer's token, usually "" or " ".
    answer_prefix: str = ""
    #: Difficulty column -> its levels, easiest first.
    dimensions: dict[str, list[str | int]] = field(default_factory=dict)
    #: The dimension that difficulty sweeps follow.
    primary_dimension: str | None = None
    #: The prompt that activation patching writes into; None means each sample's own question.
    neutral_target: str | None = None
    kind: Kind = "fixed"
    #: The length of the longest list of `choices`, unless `kind` is "fixed".
    most_choices: int = 0
    #: Text that closes an answer, so that "1" does not beat "12".
    answer_suffix: str = ""
    chat: Chat | None = None

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Task:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        chat = None if stored.get("chat") is None else Chat(**stored["chat"])
        return cls(**{**stored, "answers": tuple(stored["answers"]), "chat": chat})

    @property
    def fixed(self) -> bool:
        return self.kind == "fixed"

    @property
    def n_choices(self) -> int:
        """A lens's classes, without any residual class."""
        return len(self.answers) if self.fixed else self.most_choices

    @property
    def continuations(self) -> tuple[str, ...]:
        """The fixed answers as the model would write them after a prompt."""
        return self._written(self.answers)

    def choices(self, rows: pl.DataFrame) -> list[tuple[str, ...]]:
        """Each row's possible answers."""
        if self.fixed:
            return [self.answers] * rows.height
        return [tuple(own) for own in rows["choices"].to_list()]

    def continuations_of(self, rows: pl.DataFrame) -> list[tuple[str, ...]]:
        """Each row's choices as the model would write them after its prompt."""
        if self.fixed:
            return [self.continuations] * rows.height
        return [self._written(own) for own in self.choices(rows)]

    def offered(self, rows: pl.DataFrame) -> Bools:
        """[n, n_choices]: which classes are a choice of the row's. The rest have probability 0."""
        if self.fixed:
            return np.ones((rows.height, self.n_choices), bool)
        return np.asarray(
            np.arange(self.n_choices) < rows["choices"].list.len().to_numpy()[:, None]
        )

    def chance(self, rows: pl.DataFrame) -> float:
        """The accuracy of a random choice. Open answers have none."""
        if self.fixed:
            return 1 / self.n_choices
        return np.nan if self.kind == "open" else float((1 / self.offered(rows).sum(axis=1)).mean())

    def labels(self, answers: pl.Series) -> Ints:
        """Class index of each of the fixed answers. Any other is the last, residual class."""
        index = {answer: i for i, answer in enumerate(self.answers)}
        return np.array([index.get(answer, len(index)) for answer in answers], dtype=np.int64)

    def labels_of(self, rows: pl.DataFrame, column: str = "answer") -> Ints:
        """Where `column` stands among its row's choices, or `n_choices` if it is none of them."""
        if self.fixed:
            return self.labels(rows[column])
        pairs = zip(rows[column], self.choices(rows), strict=True)
        found = [own.index(text) if text in own else self.n_choices for text, own in pairs]
        return np.array(found, dtype=np.int64)

    def texts_of(self, rows: pl.DataFrame, labels: Ints) -> list[str | None]:
        """The inverse of `labels_of`: None for a class that is no choice of the row's."""
        pairs = zip(labels.tolist(), self.choices(rows), strict=True)
        return [own[label] if label < len(own) else None for label, own in pairs]

    def _written(self, answers: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.answer_prefix + answer + self.answer_suffix for answer in answers)
