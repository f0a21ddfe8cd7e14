"""The seeded subset of CRUXEval, with its prompts."""

import logging
import re
from pathlib import Path
from random import Random

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text
from brewlens.data.files.formats import read_records
from brewlens.data.literals import NOT_A_LITERAL, parse_literal

BUILT_IN_TEMPLATE = Path(__file__).with_name("prompt.txt")

log = logging.getLogger(__name__)
_FIELDS = ("id", "code", "input", "output")


def select_items(data: Path, template: Path, count: int, seed: int) -> pl.DataFrame:
    """`count` items in the file's order: id, code, input, output, prompt."""
    text = read_text(template)
    if "{code}" not in text or "{input}" not in text:
        raise BrewlensError(f"The prompt template {template} needs both {{code}} and {{input}}.")
    items = _read(data)
    if count > len(items):
        log.warning(f"{data} has only {len(items)} of the {count} items asked for; using them all.")
    chosen = sorted(Random(seed).sample(range(len(items)), min(count, len(items))))
    return pl.DataFrame([items[i] | {"prompt": _filled(text, items[i])} for i in chosen])


def _filled(template: str, item: dict[str, str]) -> str:
    # In one pass, so that braces in the template or the code stay as they are.
    return re.sub(r"\{(code|input)\}", lambda match: item[match[1]], template)


def _read(path: Path) -> list[dict[str, str]]:
    items: dict[str, dict[str, str]] = {}
    for where, cells in read_records(path):
        for field in _FIELDS:
            if not isinstance(cells.get(field), str):
                raise BrewlensError(f"{where}: a CRUXEval item needs `{field}`, as text.")
        if parse_literal(cells["output"]) is NOT_A_LITERAL:
            raise BrewlensError(f"{where}: `output` must be a Python literal; nothing is executed.")
        if cells["id"] in items:
            raise BrewlensError(f"{where}: duplicate id '{cells['id']}'.")
        items[cells["id"]] = {field: cells[field] for field in _FIELDS}
    if not items:
        raise BrewlensError(f"{path} has no items.")
    return list(items.values())
