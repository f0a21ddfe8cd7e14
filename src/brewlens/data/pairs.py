"""Users' pairs of prompts, for `brewlens.patch`."""

import logging
from collections.abc import Mapping

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.task import Chat
from brewlens.data.cells import ANSWER_COLUMNS, COUNTERFACTUAL_COLUMNS, Listed
from brewlens.data.choices import answered_by_label, chosen, has_choices, read_choices
from brewlens.data.doubts import joined_answer, warn_of_lists_as_text
from brewlens.data.messages import read_chats
from brewlens.data.rows import Row, Source, column_names, read_rows, require
from brewlens.data.spelling import without_point_zero

PAIR_COLUMNS = ("prompt", "answer", *COUNTERFACTUAL_COLUMNS)
_SETS_HINT = "For a set of answers, give a real list: in Python, JSON or Parquet."

log = logging.getLogger(__name__)


def read_pairs(
    source: Source,
    columns: Mapping[str, str | None] | None = None,
    chat: Chat | None = None,
    need_answers: bool = True,
) -> pl.DataFrame:
    """Read from wherever `read_examples` does. Answers are text as the model would write it.

    Returns prompt, answer, counterfactual, counterfactual_answer, `where` (the row's place, for
    messages), and then the other columns as text, a chat's `messages` among them. If any answer is
    a real list, both columns of answers hold lists. `chat` says what the answers will follow.
    Unless `need_answers`, a row may have neither answer.

    >>> pair = {"prompt": "x = 1; x ==", "answer": " 1"}
    >>> other = {"counterfactual": "x = 2; x ==", "counterfactual_answer": " 2"}
    >>> read_pairs([pair | other]).row(0)
    ('x = 1; x ==', ' 1', 'x = 2; x ==', ' 2', 'the list, row 1 (index 0)')
    """
    beside = "answer" if need_answers else "counterfactual"
    rows = read_rows(source, columns, verbatim=ANSWER_COLUMNS, beside=beside)
    has_chats = read_chats(rows)
    answered = [row for row in rows if need_answers or row.cells.keys() & set(ANSWER_COLUMNS)]
    require(answered, PAIR_COLUMNS)
    require(rows, ["prompt", "counterfactual"])
    warn_of_lists_as_text(answered, ANSWER_COLUMNS, _SETS_HINT)
    has_sets = any(isinstance(r.cells[name], Listed) for r in answered for name in ANSWER_COLUMNS)
    listed = has_choices(answered) and not answered_by_label(answered)
    for row in rows:
        row.cells["where"] = row.where
        if not has_chats:
            row.cells.pop("messages", None)
    for row in answered:
        _read_answers(row, listed)
    _warn_of_joined_answers(answered, chat)

    def column(name: str) -> pl.Series:
        cells = [row.cells.get(name) for row in rows]
        if name not in ANSWER_COLUMNS:
            return pl.Series(name, cells, pl.String)
        lists = pl.Series(name, cells, pl.List(pl.String))
        return lists if has_sets else lists.list.first()

    names = dict.fromkeys([*PAIR_COLUMNS, "where", *column_names(rows)])
    return pl.DataFrame(list(map(column, names)))


def _read_answers(row: Row, has_choices: bool) -> None:
    """Make both of the row's answers lists of texts, which have none in common."""
    where, cells, _ = row
    for name in ANSWER_COLUMNS:
        texts = cells[name].items if isinstance(cells[name], Listed) else [cells[name]]
        cells[name] = list(map(without_point_zero, texts))
    own, other = (cells[name] for name in ANSWER_COLUMNS)
    # Only checked: the other choices cancel out of a difference of two logits.
    for text in own if has_choices else ():
        chosen(text.strip(), read_choices(row), "answer", where)
    if shared := [text for text in own if text in other]:
        if len(own) + len(other) > 2:
            raise BrewlensError(
                f"{where}: {shared[0]!r:.40} is in both sets of answers, so it would count for and "
                "against the prompt. Remove it from one."
            )
        raise BrewlensError(
            f"{where}: both answers are {own[0]!r:.40}, so the difference of their logits is "
            "always 0. Give the counterfactual its own answer."
        )


def _warn_of_joined_answers(rows: list[Row], chat: Chat | None) -> None:
    for where, cells, _ in rows:
        for name in ANSWER_COLUMNS:
            if joined := joined_answer(cells, cells[name], chat):
                log.warning(
                    f"{where}: the answer is joined to the prompt, as in {joined!r}. If a space "
                    "belongs there, begin the answer with it, within quotes in a CSV file."
                )
                return
