"""Which answers a user's rows may have: a fixed set, each row's own choices, or any."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from brewlens.core.errors import BrewlensError
from brewlens.core.task import DIGITS, Kind
from brewlens.data.choices import (
    MAX_CHOICES,
    answered_by_label,
    chosen,
    has_choices,
    labels_to_texts,
    warn_of_truth_values,
)
from brewlens.data.rows import Row
from brewlens.data.spelling import match_answer, plain, readings, shown, whole

#: The setting `answers`: a list, "open", or None to take them from the rows.
Answers = Sequence[str | int] | str | None
OPEN = "open"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnswerSet:
    kind: Kind
    #: The answers in their order, as keys. There are none unless the kind is "fixed".
    fixed: dict[str, None]

    def spelt(self, row: Row, name: str) -> str:
        """The answer in the column `name`, as this set spells it."""
        text = row.cells[name]
        if self.kind.open:
            return whole(text) if re.fullmatch(r"\s*-?\d+[.,]0\s*", text) else str(text.strip())
        if self.kind.picks_choice:
            return chosen(text, row.cells["choices"], name, row.where)
        if (answer := match_answer(text, self.fixed)) is None:
            raise BrewlensError(
                f"{row.where}: the {name} {text!r:.40} is not in the answer set "
                f"({shown(self.fixed)}). Correct it, list your own `answers`, or make them `open`."
            )
        return answer


def is_open(answers: Answers) -> bool:
    """Whether the setting `answers` asks for the whole vocabulary."""
    return isinstance(answers, str) and answers == OPEN


def answer_set(
    rows: list[Row], answers: Answers, may_have_choices: bool, named_choices: bool
) -> AnswerSet:
    """The kind of answers that the rows have. Their `residual` has been read by now.

    `named_choices` says that the user's `columns` name the column of choices.
    """
    if answers is None:
        listed = may_have_choices and has_choices(rows)
        if listed and not answered_by_label(rows, named_choices):
            warn_of_truth_values(rows)
            return AnswerSet(Kind.CHOICES, {})
        if listed and labels_to_texts(rows, named_choices):
            return AnswerSet(Kind.CHOICES, {})
        given = (whole(row.cells["answer"]) for row in rows if not row.cells["residual"])
        return AnswerSet(Kind.FIXED, dict.fromkeys(_found(set(given))))
    if is_open(answers):
        return AnswerSet(Kind.OPEN, {})
    allowed = dict.fromkeys(str(plain(answer)) for answer in answers)
    # A 0 might also have meant the first of `answers`, so such a reading is not silent.
    texts = dict.fromkeys(row.cells["answer"] for row in rows)
    matches = {whole(text): match_answer(text, allowed) for text in texts}
    if other := [(text, to) for text, to in matches.items() if to and to.lower() != text.lower()]:
        log.warning(f"Among the answers, {readings(other)}.")
    return AnswerSet(Kind.FIXED, allowed)


def require_usable(answers: Sequence[str], name: str) -> None:
    if len(set(answers)) < len(answers):
        raise BrewlensError(f"{name}: `answers` lists an answer twice.")
    if not 2 <= len(answers) <= MAX_CHOICES:
        raise BrewlensError(
            f"{name}: there are {len(answers):,} different answers ({shown(answers)}), and a set "
            f"has 2 to {MAX_CHOICES:,}. List `answers`, make them `open`, or give rows `choices`."
        )


def _found(given: set[str]) -> Sequence[str]:
    numbers = {text for text in given if re.fullmatch(r"[-+.,\d]*\d", text)}
    if given and not numbers:
        return sorted(given)
    integers = {text for text in numbers if re.fullmatch(r"-?[0-9]{1,18}", text)}
    # One number outside the digits is more likely a slip than an answer set.
    return sorted(sorted(integers), key=int) if len(integers - set(DIGITS)) > 1 else DIGITS
