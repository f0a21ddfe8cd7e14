"""One row's values as text, whatever types its source gave them."""

import json
import re
from collections.abc import Collection, Mapping, Sequence, Set
from decimal import Decimal
from numbers import Real
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.data.records import ClassName, is_blank

MAX_PROMPT_CHARACTERS = 100_000
TEXT_COLUMNS = ("id", "prompt", "answer", "question", "split", "group", "code", "result_var")
COUNTERFACTUAL_COLUMNS = ("counterfactual", "counterfactual_answer")
ANSWER_COLUMNS = ("answer", "counterfactual_answer")
_PROMPTS = ("prompt", "counterfactual")

# What a spreadsheet saves for a failed formula, or for a prompt that it took for one.
_SHEET_ERRORS = {"#N/A", "#NAME?", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#ERROR!"}


class Listed(str):
    """An answer that its source gave as a real list, and not as text that looks like one."""

    items: list[str]


def text_cells(raw: Mapping[str, Any], where: str, verbatim: Collection[str]) -> dict[str, Any]:
    """A row's filled cells as text. In the `verbatim` columns, white space alone fills a cell."""
    return {
        name: text
        for name, value in raw.items()
        if not is_blank(value) or (name in verbatim and isinstance(value, str) and value)
        if (text := cell_text(value, name, where)) not in _SHEET_ERRORS
    }


def cell_text(value: Any, name: str, where: str) -> str:
    """One cell as text. A list becomes JSON, as it would be in a CSV file."""
    if isinstance(value, ClassName):
        return value
    if name in _PROMPTS and isinstance(value, list | tuple) and value:
        if not (isinstance(value[0], Mapping) and {"role", "content"} & set(value[0])):
            raise BrewlensError(
                f"{where}: `{name}` must be text or a list of messages, each with a `role` and a "
                f"`content`, not {value!r:.40}."
            )
        first = sorted(value[0].items(), key=lambda item: item[0] not in ("role", "content"))
        return json.dumps([dict(first), *value[1:]], default=str)  # It is known by its first key.
    if name in ANSWER_COLUMNS and isinstance(value, list | tuple | set | frozenset):
        return _listed(sorted(value, key=str) if isinstance(value, Set) else value, name, where)
    if isinstance(value, list | tuple | dict | bytes) and name in (
        *TEXT_COLUMNS,
        *COUNTERFACTUAL_COLUMNS,
    ):
        raise BrewlensError(f"{where}: `{name}` must be text or a number, not {value!r:.40}.")
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str)
    whole = isinstance(value, float | Decimal) and float(value).is_integer()
    text = str(int(value) if whole else value)
    if re.search("[\0\ud800-\udfff]", text):
        raise BrewlensError(f"{where}: `{name}` holds a NUL or half of a surrogate pair.")
    if name in _PROMPTS and len(text) > MAX_PROMPT_CHARACTERS:
        raise BrewlensError(f"{where}: the {name} has over {MAX_PROMPT_CHARACTERS:,} characters.")
    return text.replace("\r\n", "\n")


def _listed(values: Sequence[Any], name: str, where: str) -> Listed:
    if not values:
        raise BrewlensError(f"{where}: `{name}` is an empty list. Give it one answer or more.")
    for value in values:
        if not isinstance(value, str | Real) or value == "" or value != value:
            raise BrewlensError(
                f"{where}: `{name}` lists {value!r:.40}. Give each answer as text, or remove it."
            )
    items = list(dict.fromkeys(cell_text(value, name, where) for value in values))
    cell = Listed(json.dumps(items, ensure_ascii=False))
    cell.items = items
    return cell
