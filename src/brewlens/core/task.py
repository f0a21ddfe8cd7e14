"""What every stage knows about a task, built in or a user's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from brewlens.core.arrays import Bools, Ints
from brewlens.core.reasoning import Reasoning, reasoning_of

if TYPE_CHECKING:
    import polars as pl

DIGITS = tuple("0123456789")
#: In tables, the model or task of a row that pools them all.
POOLED = "all"
#: The day that a chat template prints unless told otherwise. Llama 3.1's falls back on it too.
CHAT_DATE = "2024-07-26"
NEUTRAL_TARGET = '# The value of x is "'

#: In examples with open answers, the column that lists the aliases of each of a row's `choices`.
ALIASES = "choice_aliases"


class Kind(StrEnum):
    """A kind of answer. Code asks it one of the questions below, and does not compare it."""

    #: One set of answers for all rows.
    FIXED = "fixed"
    #: A list of `choices` for each row.
    CHOICES = "choices"
    #: The whole vocabulary. A row's `choices` are its answer and some of other rows, for the null.
    OPEN = "open"

    @property
    def fixed(self) -> bool:
        """Whether class k is the same answer in every row."""
        return self is Kind.FIXED

    @property
    def open(self) -> bool:
        """Whether an answer has to lead the whole vocabulary, and not only a row's choices."""
        return self is Kind.OPEN

    @property
    def picks_choice(self) -> bool:
        """Whether rows bring their choices, and the output is the best of those."""
        return self is Kind.CHOICES

    @property
    def why_not_single_tokens(self) -> str:
        """Why a task of this kind may lack one set of single-token answers, as a clause."""
        return {
            Kind.FIXED: "some of its answers are several tokens for this model",
            Kind.CHOICES: "its rows have their own choices",
            Kind.OPEN: "its answers are open",
        }[self]


@dataclass(frozen=True)
class Chat:
    """How a task's prompts go into each model's chat template."""

    system: str | None = None
    #: The start of the assistant's reply, which the answer continues.
    reply: str = ""
    #: What the template takes for today, as YYYY-MM-DD.
    date: str = CHAT_DATE
    #: Further variables for the template, such as `enable_thinking`.
    variables: dict[str, Any] = field(default_factory=dict)


class Continuation(str):
    """An answer as the model would write it after a prompt, with how it is to be tokenised."""

    #: Whether it begins a token of its own, even where the tokenizer would join it to the prompt.
    separate: bool
    #: Other texts that count as the same answer.
    aliases: tuple[str, ...]

    def __new__(
        cls, text: str, separate: bool = False, aliases: Sequence[str] = ()
    ) -> Continuation:
        made = super().__new__(cls, text)
        made.separate, made.aliases = separate, tuple(aliases)
        return made


@dataclass(frozen=True)
class Task:
    """A task's description, stored under `task` in the provenance of `benchmark/{task}.parquet`.

    Lenses have `n_choices` classes, and class k of a row is its k-th choice. Methods that take
    `rows` need their `choices` column, unless the answers are fixed.
    """

    name: str
    title: str
    #: The answers that all rows share. There are none unless `kind` is "fixed".
    answers: tuple[str, ...] = DIGITS
    #: Text between prompt and answer that belongs to the answer's token, usually "" or " ".
    answer_prefix: str = ""
    #: Difficulty column -> its levels, easiest first.
    dimensions: dict[str, list[str | int]] = field(default_factory=dict)
    #: The dimension that difficulty sweeps follow.
    primary_dimension: str | None = None
    #: The prompt that activation patching writes into; None means each sample's own question.
    neutral_target: str | None = None
    kind: Kind = Kind.FIXED
    #: The length of the longest list of `choices`, unless `kind` is "fixed".
    most_choices: int = 0
    #: Text that closes an answer, so that "1" does not beat "12".
    answer_suffix: str = ""
    chat: Chat | None = None
    #: Whether each answer begins a token, even where the tokenizer would join it to the prompt.
    separate_answers: bool = False
    #: How a model writes before its answer is read, if it does.
    reasoning: Reasoning | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", Kind(self.kind))  # It is stored as its text.

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Task:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        chat = None if stored.get("chat") is None else Chat(**stored["chat"])
        nested = {"chat": chat, "reasoning": reasoning_of(stored.get("reasoning"))}
        return cls(**{**stored, "answers": tuple(stored["answers"]), **nested})

    @property
    def fixed(self) -> bool:
        return self.kind.fixed

    @property
    def n_choices(self) -> int:
        """The number of a lens's classes, without any residual class."""
        return len(self.answers) if self.fixed else self.most_choices

    @property
    def continuations(self) -> tuple[str, ...]:
        """The fixed answers as the model would write them after a prompt."""
        return tuple(map(self.written, self.answers))

    def choices(self, rows: pl.DataFrame) -> list[tuple[str, ...]]:
        """Each row's possible answers."""
        if self.fixed:
            return [self.answers] * rows.height
        return [tuple(own) for own in rows["choices"].to_list()]

    def continuations_of(self, rows: pl.DataFrame) -> list[tuple[str, ...]]:
        """Each row's choices as the model would write them after its prompt."""
        if self.fixed:
            return [self.continuations] * rows.height
        if ALIASES not in rows:
            return [tuple(map(self.written, own)) for own in self.choices(rows)]
        both = zip(self.choices(rows), rows[ALIASES].to_list(), strict=True)
        return [tuple(map(self.written, own, aliases)) for own, aliases in both]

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
        return np.nan if self.kind.open else float((1 / self.offered(rows).sum(axis=1)).mean())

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

    def written(self, answer: str, aliases: Sequence[str] = ()) -> str:
        """An answer as the model would write it after a prompt."""
        text, *others = (
            self.answer_prefix + own + self.answer_suffix for own in (answer, *aliases)
        )
        if others or self.separate_answers:
            return Continuation(text, self.separate_answers, others)
        return text
