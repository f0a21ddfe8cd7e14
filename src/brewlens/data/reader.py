"""The one reader of users' examples. It parses; it never runs anything."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from brewlens.core.chats import MESSAGES
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Chat
from brewlens.data.answer_sets import Answers, AnswerSet, answer_set, is_open
from brewlens.data.cells import ANSWER_COLUMNS, COUNTERFACTUAL_COLUMNS, TEXT_COLUMNS, Listed
from brewlens.data.choices import read_aliases, read_choices
from brewlens.data.doubts import warn_of_foreign_questions, warn_of_lists_as_text
from brewlens.data.examples import last_line
from brewlens.data.files.finding import SPLITS
from brewlens.data.levels import level_spellings
from brewlens.data.messages import read_chats
from brewlens.data.records import Columns, column_name
from brewlens.data.rows import (
    Row,
    Source,
    column_names,
    meaning_of,
    read_rows,
    require,
    separate_ids,
    source_name,
)
from brewlens.data.spelling import TRUTH, WHOLE_NUMBER, match_answer, whole

_ALIASES_HINT = (
    "If several answers are right, set `answers: open` and list the others in `aliases`."
)

log = logging.getLogger(__name__)

Dimensions = Sequence[str] | Mapping[str, Sequence[object]]


class ExampleTable(NamedTuple):
    rows: pl.DataFrame
    answers: AnswerSet
    #: The columns that hold chats. One called `messages` may also be the user's own.
    chats: list[str]

    def chat(self, setting: Chat | None) -> Chat | None:
        """The task's `chat`. Rows that are all chats have one, so that its date is recorded."""
        all_chats = "messages" in self.chats and not self.rows["messages"].has_nulls()
        return setting or (Chat() if all_chats else None)


def read_examples(
    path: Source,
    answers: Answers = None,
    *,
    dimensions: Dimensions = (),
    task: str | None = None,
    columns: Mapping[str, str | None] | None = None,
) -> pl.DataFrame:
    """Read a file or folder, a polars or pandas frame, a Dataset, a DatasetDict or a list of dicts.

    Files are CSV, TSV, JSON or JSON Lines, plain or gzipped, or Excel, Parquet or Arrow.
    Every answer must be among `answers`, unless that is "open". Without them, it must be among
    its row's `choices`, if rows have such a list; or else numbers are held to the ten digits,
    unless two or more lie outside them, and words are taken as they are. A prompt may be a list
    of messages. Every row must fill the columns named in `dimensions`. In a folder, `train` and
    `test` files or subfolders give the split, and `task` picks files by name. `columns` gives
    your header for any of ours.

    Returns id, prompt, answer, question, split, group, code, result_var (text), residual (bool),
    any choices and aliases (lists) and messages (JSON), and then the other columns: integers
    where all are whole numbers, otherwise text.

    >>> rows = [{"sum": "1 + 1 =", "gold": 2.0}]
    >>> read_examples(rows, columns={"prompt": "sum", "answer": "gold"})["prompt", "answer"].rows()
    [('1 + 1 =', '2')]
    """
    return read_table(path, answers, dimensions, task, columns).rows


def read_table(
    path: Source,
    answers: Answers,
    dimensions: Dimensions,
    task: str | None,
    columns: Mapping[str, str | None] | None,
) -> ExampleTable:
    """`read_examples`, with what it made of the answers and prompts."""
    rows = read_rows(path, columns, task)
    has_chats = read_chats(rows)
    names = column_names(rows)
    levels = _listed_levels(dimensions)
    # An optional column that is used at all is needed in every row.
    require(
        rows, ["prompt", "answer", *(name for name in ("id", "split") if name in names), *levels]
    )
    paired = COUNTERFACTUAL_COLUMNS if "counterfactual_answer" in names else ()
    if not paired and "counterfactual" in names and "counterfactual" not in levels:
        log.warning(
            f"{source_name(path)}: `counterfactual` is unused without its `counterfactual_answer`."
        )

    for row in rows:
        row.cells["residual"] = "residual" in row.cells and meaning_of(row, "residual", TRUTH)
    named = {ours for ours, theirs in Columns(columns).headers.items() if theirs}
    if "question" not in named:
        warn_of_foreign_questions(rows)
    if answers is None or is_open(answers):
        warn_of_lists_as_text(rows, ["answer"], _ALIASES_HINT)
    has_aliases = is_open(answers) and "aliases" not in levels and read_aliases(rows)
    _refuse_lists(rows)
    allowed = answer_set(rows, answers, "choices" not in levels, "choices" in named)
    for number, row in enumerate(rows, start=1):
        _complete(row, number, allowed)
        if paired:
            _complete_counterfactual(row, allowed)
    separate_ids(rows)
    _check_repeats(rows)
    text_columns = (*TEXT_COLUMNS, *paired)
    for name, listed in levels.items():
        if name not in (*text_columns, "residual"):
            _spell_levels(rows, name, listed)

    def column(name: str) -> list[Any]:
        return [row.cells.get(name) for row in rows]

    chats = [name for name in MESSAGES.values() if has_chats and name in names]
    lists = ["choices"] * allowed.kind.picks_choice + ["aliases"] * has_aliases
    known = [
        *(pl.Series(name, column(name), pl.String) for name in TEXT_COLUMNS),
        pl.Series("residual", column("residual"), pl.Boolean),
        *(pl.Series(name, column(name), pl.String) for name in paired),
        *(pl.Series(name, column(name), pl.List(pl.String)) for name in lists),
        *(pl.Series(name, column(name), pl.String) for name in chats),
    ]
    taken = {series.name for series in known}
    others = (_typed(name, column(name)) for name in names if name not in taken)
    return ExampleTable(pl.DataFrame([*known, *others]), allowed, chats)


def _refuse_lists(rows: list[Row]) -> None:
    for where, cells, _ in rows:
        for name in ANSWER_COLUMNS:
            if isinstance(cells.get(name), Listed):
                raise BrewlensError(
                    f"{where}: `{name}` must be text or a number, not {cells[name]:.40}. "
                    + _ALIASES_HINT
                )


def _listed_levels(dimensions: Dimensions) -> dict[str, Sequence[object] | None]:
    if isinstance(dimensions, Mapping):
        return {column_name(name): listed for name, listed in dimensions.items()}
    return dict.fromkeys(
        map(column_name, [dimensions] if isinstance(dimensions, str) else dimensions)
    )


def _complete(row: Row, number: int, answers: AnswerSet) -> None:
    """Check one row, spell its cells the standard way, and fill in the defaults."""
    where, cells, _ = row
    cells["id"] = cells.get("id", str(number)).strip()
    cells.setdefault("question", last_line(cells["prompt"]))
    if "group" in cells:
        cells["group"] = cells["group"].strip()
    if "split" in cells:
        cells["split"] = meaning_of(row, "split", SPLITS)
    if answers.kind.picks_choice:
        cells["choices"] = read_choices(row)

    if not cells["residual"]:
        cells["answer"] = answers.spelt(row, "answer")
    elif not answers.kind.fixed:
        raise BrewlensError(
            f"{where}: a residual row needs one answer set for all rows. Remove the row, or list "
            "`answers`."
        )
    elif match_answer(cells["answer"], answers.fixed) is None and cells.get("split") != "eval":
        cells["answer"] = whole(cells["answer"])
    else:
        raise BrewlensError(
            f"{where}: a residual row only trains probes, so it needs an answer outside the answer "
            "set and cannot be in the eval split."
        )


def _complete_counterfactual(row: Row, answers: AnswerSet) -> None:
    where, cells, _ = row
    if not any(name in cells for name in COUNTERFACTUAL_COLUMNS):
        return
    if not all(name in cells for name in COUNTERFACTUAL_COLUMNS):
        raise BrewlensError(
            f"{where}: fill both `counterfactual` and `counterfactual_answer`, or neither."
        )
    cells["counterfactual_answer"] = answers.spelt(row, "counterfactual_answer")
    for own, other in zip(("prompt", "answer"), COUNTERFACTUAL_COLUMNS, strict=True):
        if cells[own] == cells[other]:
            raise BrewlensError(
                f"{where}: `{other}` equals `{own}`. A counterfactual is another prompt with "
                "another answer; leave both cells empty where there is none."
            )


def _check_repeats(rows: list[Row]) -> None:
    """Refuse a prompt that is in both splits, or that has two answers."""
    by_prompt: dict[str, Row] = {}
    by_question: dict[tuple[str, frozenset[str]], Row] = {}
    for row in rows:
        where, cells, _ = row
        first = by_prompt.setdefault(cells["prompt"], row)
        if first.cells.get("split") != cells.get("split"):
            raise BrewlensError(
                f"{where}: this prompt is in both splits (also at {first.where}), so a probe "
                "would be scored on what it was trained on. Remove one."
            )
        # With other choices, the same prompt is another question.
        own = cells["choices"] if isinstance(cells.get("choices"), list) else ()
        first = by_question.setdefault((cells["prompt"], frozenset(own)), row)
        if first.cells["answer"] != cells["answer"]:
            raise BrewlensError(
                f"{where}: this prompt has two answers, {cells['answer']!r:.40} here and "
                f"{first.cells['answer']!r:.40} at {first.where}. Correct or remove one."
            )


def _spell_levels(rows: list[Row], name: str, listed: Sequence[object] | None) -> None:
    places: dict[str, str] = {}
    for row in rows:
        places.setdefault(row.cells[name], row.where)
    spellings = level_spellings(places, name, listed)
    for row in rows:
        row.cells[name] = spellings[row.cells[name]]


def _typed(name: str, cells: list[str | None]) -> pl.Series:
    if all(WHOLE_NUMBER.fullmatch(text.strip()) for text in cells if text):
        return pl.Series(name, [text and int(whole(text)) for text in cells], pl.Int64)
    return pl.Series(name, [text and whole(text) for text in cells], pl.String)
