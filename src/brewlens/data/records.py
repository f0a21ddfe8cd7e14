"""What every source of users' data becomes: parts, made of rows that know their place."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from brewlens.core.errors import BrewlensError

#: The header may follow this many title rows.
MAX_TITLE_ROWS = 20
#: A required column -> the header that stands in for it where it is absent.
_STAND_INS = {"prompt": "text", "answer": "label"}
COLUMNS_HINT = "Other headers are named with `columns: {prompt: ..., answer: ...}`."

#: Each row as its source gives it, after its place for messages.
Rows = Iterable[tuple[str, Any]]


class Part(NamedTuple):
    """One table. It has a name where its source has several, as sheets or splits."""

    rows: Rows
    name: str = ""


class Record(NamedTuple):
    where: str
    cells: dict[str, Any]


class ClassName(str):
    """A value of the datasets library's ClassLabel, which users know by name or by number."""

    number: int


class Columns:
    """The `columns` setting: our name -> the user's header, or None to ignore such a column.

    A header row is known by having a prompt and the column `beside` it.
    """

    def __init__(
        self, headers: Mapping[str, str | None] | None = None, beside: str = "answer"
    ) -> None:
        if not isinstance(headers, Mapping | None):
            raise BrewlensError(f"`columns` is {headers!r:.60}. {COLUMNS_HINT}")
        self._beside = beside
        self.headers = {
            column_name(ours): theirs and column_name(theirs)
            for ours, theirs in (headers or {}).items()
        }

    def sources(self, present: Collection[str]) -> dict[str, str | None]:
        """Our name -> its header, wherever the two differ in a table with these headers."""
        stand_ins: dict[str, str | None] = {
            ours: theirs
            for ours, theirs in _STAND_INS.items()
            if ours not in present and theirs in present and theirs not in self.headers.values()
        }
        return stand_ins | self.headers

    def is_header(self, cells: Iterable[object]) -> bool:
        present = {column_name(str(cell)) for cell in cells}
        sources = self.sources(present)
        prompt, messages, answer = (
            sources.get(name, name) in present for name in ("prompt", "messages", self._beside)
        )
        return (prompt or messages) and answer

    def no_header(self, place: object, start: object) -> BrewlensError:
        wanted = " and ".join(
            f"`{self.headers.get(name, name)}`" for name in ("prompt", self._beside)
        )
        return BrewlensError(
            f"{place} needs a header row with {wanted} columns. It starts: {start!r:.120}. "
            + COLUMNS_HINT
        )


@lru_cache(maxsize=1024)
def column_name(header: str) -> str:
    """A header in its standard form, so that headers match whatever their case and spacing.

    >>> column_name(" Result  Var "), column_name("metadata.depth")
    ('result_var', 'depth')
    """
    return re.sub(r"[\s-]+", "_", header.strip().lower()).removeprefix("metadata.")


def is_blank(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def records(rows: Rows) -> Iterator[Record]:
    """The rows that hold anything, with the keys under `metadata` as columns."""
    for where, row in rows:
        if row is None:
            continue
        if not isinstance(row, Mapping):
            raise BrewlensError(f"{where}: expected an object with named fields, not {row!r:.40}.")
        cells = named_cells(row.items(), where)
        if isinstance(cells.get("metadata"), dict):
            nested = named_cells(cells.pop("metadata").items(), where)
            cells |= {name: value for name, value in nested.items() if is_blank(cells.get(name))}
        if not all(map(is_blank, cells.values())):
            yield Record(where, cells)


def named_cells(pairs: Iterable[tuple[object, Any]], where: str) -> dict[str, Any]:
    """Cells by column name, with NumPy's and torch's values as Python's own."""
    named = [
        (column_name(str(name)), value.tolist() if hasattr(value, "tolist") else value)
        for name, value in pairs
        if str(name).strip()
    ]
    cells = dict(named)
    if len(cells) < len(named):
        ((name, _),) = Counter(name for name, _ in named).most_common(1)
        raise BrewlensError(f"{where}: '{name}' is there twice. Rename or remove one.")
    return cells


def with_class_names(row: dict[str, Any], names: Mapping[str, list[str]]) -> dict[str, Any]:
    """Replace each ClassLabel column's number by its class in `names`. A -1 means unlabelled."""
    for column, classes in names.items():
        number, row[column] = row.get(column), None
        if number is not None and 0 <= number < len(classes):
            row[column] = ClassName(classes[number])
            row[column].number = number
    return row
