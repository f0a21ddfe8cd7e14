"""A list of choices per row: the user's own, or other rows' answers where answers are open."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from string import ascii_uppercase
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.task import ALIASES
from brewlens.data.cells import ANSWER_COLUMNS, Listed, cell_text
from brewlens.data.literals import parse_list, parse_literal
from brewlens.data.records import is_blank
from brewlens.data.rows import Row
from brewlens.data.spelling import match_answer, shown, whole

#: The most choices of one row, and the most answers of a fixed set.
MAX_CHOICES = 1000
#: How many choices a row with an open answer gets, its own answer included.
OPEN_CHOICES = 10
ALIASES_TYPE = pl.List(pl.List(pl.String))
_DRAWS = 200
_UNRELATED = "If the column is not the row's possible answers, set `columns: {choices: null}`."

log = logging.getLogger(__name__)


def has_choices(rows: list[Row]) -> bool:
    """Whether there is a `choices` column of lists. One of counts or of words is just a column."""
    filled = [row for row in rows if "choices" in row.cells]
    texts = (row.cells["choices"].lstrip() for row in filled)
    if any(text.startswith("[") or _parsed(text)[0] for text in texts):
        return True
    if filled:
        log.warning(
            f"{filled[0].where}: `choices` is {filled[0].cells['choices']!r:.40}, not a list such "
            f'as ["a", "b"], so it does not give the possible answers. {_UNRELATED}'
        )
    return False


def read_choices(row: Row) -> list[str]:
    where, cells, _ = row
    if (items := _parsed(cells.get("choices", ""))[0]) is None:
        raise BrewlensError(
            f"{where}: `choices` is {cells.get('choices', '')!r:.60}. Write a list, such as "
            f'["a", "b"], in every row. {_UNRELATED}'
        )
    return checked_choices(items, where)


def answered_by_label(rows: list[Row], asked: bool = False) -> bool:
    """Whether the answers are their choices' numbers or letters, as in HellaSwag, ARC and MMLU.

    Most of them must not be a choice's text, or half if the user `asked` for the column by name.
    """
    rows = [row for row in rows if "choices" in row.cells]
    answers = [whole(row.cells["answer"]) for row in rows]
    most_choices = max(len(_texts(row)) for row in rows)
    labelled = (
        all(answer.isdecimal() and float(answer) <= max(9, most_choices) for answer in answers)
        or all(answer.upper() in list(ascii_uppercase) for answer in answers)
        or all(a in _parsed(row.cells["choices"])[1] for a, row in zip(answers, rows, strict=True))
    )
    return labelled and 2 * sum(_is_a_text(row, "answer") for row in rows) < len(rows) + asked


def labels_to_texts(rows: list[Row], asked: bool) -> bool:
    """Replace each answer that is a number or a letter by its choice's text, and say if it did.

    It is not done where the labels may be what the model should write, unless the user `asked`
    for the column by name. An answer that equals one of its row's choices is never a label.
    """
    texts = [row for row in rows if _is_a_text(row, "answer")]
    if not asked and (texts or all(map(_shows_choices, rows))):
        log.warning(
            f"{rows[0].where}: the answers are numbers or letters, not the texts of `choices`, so "
            "the model is scored on those. To score the texts, set `columns: {choices: choices}`."
        )
        return False
    if texts:
        log.warning(
            f"{texts[0].where}: the answer {texts[0].cells['answer']!r:.40} is a choice's text, "
            f"and is read as that in {len(texts):,} of the rows, though the others give a number "
            "or letter. If it is one too, make the choices' texts the answers."
        )
    cells = [(r, name) for r in rows for name in ANSWER_COLUMNS if name in r.cells]
    cells = [(row, name) for row, name in cells if not _is_a_text(row, name)]
    first = _first_number(cells)
    for row, name in cells:
        choices, label = read_choices(row), whole(row.cells[name]).upper()
        numbers = [str(first + index) for index in range(len(choices))]
        labels = _parsed(row.cells["choices"])[1] or (
            numbers if label.isdecimal() else ascii_uppercase
        )
        by_label = dict(zip(map(str.upper, labels), choices, strict=False))
        row.cells[name] = by_label.get(label, row.cells[name])  # Else `chosen` refuses it.
    return True


def checked_choices(items: Sequence[Any], where: str) -> list[str]:
    """One row's choices as text. Their white space is kept, like a prompt's."""
    if not 2 <= len(items) <= MAX_CHOICES:
        raise BrewlensError(
            f"{where}: there are {len(items):,} choices. List 2 to {MAX_CHOICES:,}, or use open "
            "answers."
        )
    choices: dict[str, str] = {}
    for number, item in enumerate(items, start=1):
        if is_blank(item):
            raise BrewlensError(f"{where}: choice {number} is empty. Fill it in, or remove it.")
        if not isinstance(item, str | int | float):
            raise BrewlensError(f"{where}: choice {number} is {item!r:.40}. Give it as text.")
        text = cell_text(item, "choices", where)
        if text.strip() in choices:
            raise BrewlensError(f"{where}: the choice {text!r:.40} is there twice. Remove one.")
        choices[text.strip()] = text
    return list(choices.values())


def chosen(text: str, choices: Sequence[str], name: str, where: str) -> str:
    """The choice that `text` names, as the choice is spelt."""
    by_text = {choice.strip(): choice for choice in choices}
    if (answer := match_answer(text, by_text)) is None:
        raise BrewlensError(
            f"{where}: the {name} {text!r:.40} is not among its choices ({shown(by_text)}). Give "
            "the choice's text, not its number or letter, unless every row gives that; or add it "
            f"to the list. {_UNRELATED}"
        )
    return by_text[answer]


def warn_of_truth_values(rows: list[Row]) -> None:
    """Among the choices yes and no, 1 means yes. Warn where it would be no as a choice's number."""
    for row in rows:
        number, texts = whole(row.cells["answer"]), _texts(row)
        if number in ("0", "1") and number not in texts:
            meant = match_answer(number, texts)
            if meant is not None and [meant] != texts[int(number) :][:1]:
                log.warning(
                    f"{row.where}: the answer {number} is read as {meant!r}, and not as the number "
                    "of a choice. If it is that, make the choices' texts the answers."
                )
                return


def read_aliases(rows: list[Row]) -> bool:
    """Give rows with open answers their list of `aliases`, and say whether any row has one.

    They are the rest of an answer that is a real list, and the items of a column `aliases`.
    """
    filled = [row for row in rows if "aliases" in row.cells]
    listed = any(parse_list(row.cells["aliases"]) is not None for row in filled)
    if filled and not listed:
        log.warning(
            f"{filled[0].where}: `aliases` is {filled[0].cells['aliases']!r:.40}, not a list such "
            'as ["a", "b"], so it gives no further answers.'
        )
    if not listed and not any(isinstance(row.cells["answer"], Listed) for row in rows):
        return False
    for where, cells, _ in rows:
        others: list[Any] = []
        if isinstance(cells["answer"], Listed):
            cells["answer"], *others = cells["answer"].items
        if listed and "aliases" in cells:
            if (items := parse_list(cells["aliases"])) is None:
                raise BrewlensError(
                    f"{where}: `aliases` is {cells['aliases']!r:.60}. Write a list, such as "
                    '["a", "b"], or leave the cell empty.'
                )
            others += [item for item in items if not is_blank(item)]
        cells["aliases"] = [cell_text(item, "answer", where).strip() for item in others]
    return True


def with_other_answers(rows: pl.DataFrame, name: str, suffix: str, seed: int) -> pl.DataFrame:
    """`choices` for open answers: the row's own among those of other rows, in random order.

    The others are drawn by row, so that a common answer is as common in the null. They bring
    their aliases, so that they have as many ways to be right.
    """
    has_aliases = rows.schema.get("aliases") == pl.List(pl.String)
    aliases = rows["aliases"].to_list() if has_aliases else [[]] * rows.height
    answers = [
        [text, *filter(None, own)] for text, own in zip(rows["answer"], aliases, strict=True)
    ]

    def drawn(row: str, answer: list[str]) -> list[list[str]]:
        rng, own = Random(f"{seed}/choices/{row}"), [answer]
        for other in rng.sample(answers, min(len(answers), _DRAWS)):
            # Of two answers that begin one another, the shorter would always win.
            nested = (_nested(a, b, suffix) for a in other for taken in own for b in taken)
            if len(own) < OPEN_CHOICES and not any(nested):
                own.append(other)
        return rng.sample(own, len(own))

    choices = list(map(drawn, rows["id"], answers))
    if max(map(len, choices)) < 2:
        raise BrewlensError(
            f"{name}: every answer is or begins like {answers[0][0]!r:.40}, so there is nothing to "
            "compare one with. Add rows with other answers, or set `answer_suffix`."
        )
    columns = [pl.Series("choices", [[x[0] for x in own] for own in choices], pl.List(pl.String))]
    if has_aliases:
        columns.append(pl.Series(ALIASES, [[x[1:] for x in own] for own in choices], ALIASES_TYPE))
    return rows.with_columns(columns)


def _parsed(text: str) -> tuple[list[Any] | None, list[str]]:
    """The items of a `choices` cell, and their labels if it has `text` and `label`, as in ARC."""
    if not text.lstrip().startswith("{"):
        return parse_list(text), []
    value = parse_literal(text)
    with suppress(ValueError, RecursionError):  # Then it is not JSON.
        value = json.loads(text)
    if not isinstance(value, dict):
        return None, []
    items, labels = (parse_list(str(value.get(key))) for key in ("text", "label"))
    return items, list(map(str, labels or []))


def _texts(row: Row) -> list[str]:
    return [str(item).strip() for item in _parsed(row.cells.get("choices", ""))[0] or []]


def _is_a_text(row: Row, name: str) -> bool:
    """Whether the answer in the column `name` is the text of a choice."""
    return match_answer(row.cells[name], _texts(row)) is not None


def _shows_choices(row: Row) -> bool:
    """Whether the prompt lists the row's choices, so that a model could answer with a label."""
    return all(text in row.cells["prompt"] for text in _texts(row))


def _first_number(cells: list[tuple[Row, str]]) -> int:
    """Whether the numbers in these rows' columns count the choices from 0 or from 1."""
    numbered = [
        (row, int(whole(row.cells[name])))
        for row, name in cells
        if whole(row.cells[name]).isdecimal() and not _parsed(row.cells.get("choices", ""))[1]
    ]
    if not numbered or any(number == 0 for _, number in numbered):
        return 0
    if any(number == len(_texts(row)) for row, number in numbered):
        return 1
    row, number = numbered[0]
    log.warning(
        f"{row.where}: the answer {number} is read as counting the choices from 0, though no "
        "answer is 0. If they count from 1, give letters or the choices' texts."
    )
    return 0


def _nested(first: str, second: str, suffix: str) -> bool:
    shorter, longer = sorted([first + suffix, second + suffix], key=len)
    return longer.startswith(shorter)
