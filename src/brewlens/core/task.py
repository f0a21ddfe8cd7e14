"""What every stage knows about a task, built in or a user's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from brewlens.core.arrays import Ints

if TYPE_CHECKING:
    import polars as pl

DIGITS = tuple("0123456789")
#: In tables, the model or task of a row that pools them all.
POOLED = "all"
NEUTRAL_TARGET = '# The value of x is "'


@dataclass(frozen=True)
class Task:
    """Stored under `task` in the provenance of `benchmark/{task}.parquet`."""

    name: str
    title: str
    answers: tuple[str, ...] = DIGITS
    #: Text between prompt and answer that belongs to the answer's token, usually "" or " ".
    answer_prefix: str = ""
    #: Difficulty column -> its levels, easiest first.
    dimensions: dict[str, list[str | int]] = field(default_factory=dict)
    #: The dimension that difficulty sweeps follow.
    primary_dimension: str | None = None
    #: The prompt that activation patching writes into; None means each sample's own question.
    neutral_target: str | None = None

    @property
    def continuations(self) -> tuple[str, ...]:
        """The answers as the model would write them after a prompt."""
        return tuple(self.answer_prefix + answer for answer in self.answers)

    def labels(self, answers: pl.Series) -> Ints:
        """Class index of each answer. Any other answer is the last, residual class."""
        index = {answer: i for i, answer in enumerate(self.answers)}
        return np.array([index.get(answer, len(index)) for answer in answers], dtype=np.int64)
