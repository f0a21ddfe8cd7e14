"""Any source of users' data as rows of text cells, under our column names and within the limits."""

import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.data.cells import text_cells
from brewlens.data.files.finding import (
    MAX_BYTES,
    SPLITS,
    bare_name,
    data_files,
    named_splits,
    skipped_files,
)
from brewlens.data.files.formats import file_parts
from brewlens.data.files.objects import object_parts
from brewlens.data.records import COLUMNS_HINT, Columns, Part, Record, Rows, records
from brewlens.data.spelling import whole

MAX_ROWS = 200_000
MAX_COLUMNS = 200

#: A file or folder; a polars or pandas frame; a Dataset or DatasetDict; a list of dicts.
Source = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | Iterable[Any]

log = logging.getLogger(__name__)


class Row(NamedTuple):
    where: str
    #: The cells by column name, without the blank ones.
    cells: dict[str, Any]
    #: The file, sheet or split that it came from.
    part: str


class _Origin(NamedTuple):
    rows: Rows
    part: str
    #: The part's name without its split.
    name: str
    split: str | None


def source_path(source: Source) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def source_name(source: Source) -> str:
    """What messages call the source."""
    return str(source_path(source) or f"the {type(source).__name__}")


def read_rows(
    source: Source,
    columns: Mapping[str, str | None] | None,
    task: str | None = None,
    verbatim: tuple[str, ...] = (),
    beside: str = "answer",
) -> list[Row]:
    """The source's rows, with their blank cells left out.

    `columns` and `task` are those of `read_examples`, `verbatim` that of `text_cells`, and
    `beside` that of `Columns`.
    """
    headers = Columns(columns, beside)
    parts: list[tuple[_Origin, list[Record]]] = []
    count = characters = 0
    for origin in _origins(source, task, headers):
        parts.append((origin, []))
        for record in records(origin.rows):
            count, characters = count + 1, characters + _size(record)
            if count > MAX_ROWS or characters > MAX_BYTES:
                raise BrewlensError(
                    f"{record.where} is past the limit of {MAX_ROWS:,} examples and {MAX_BYTES:,} "
                    "characters. Take a part of the data."
                )
            parts[-1][1].append(record)

    several = len({origin.name for origin, _ in parts}) > 1
    any_split = any(origin.split for origin, _ in parts)
    rows = []
    for origin, found in parts:
        for where, raw in _renamed(found, headers):
            cells = text_cells(raw, where, verbatim)
            if any_split:
                _set_split(cells, origin, where)
            if several:
                cells.setdefault("source", origin.name or origin.part)
            rows.append(Row(where, cells, origin.part))
    if not rows:
        raise BrewlensError(f"{source_name(source)} has no examples.")
    if (width := len(column_names(rows))) > MAX_COLUMNS:
        raise BrewlensError(
            f"{source_name(source)} has {width:,} columns; the limit is {MAX_COLUMNS}."
        )
    _warn_of_lookalikes(rows)
    return rows


def column_names(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.cells))


def require(rows: list[Row], names: Iterable[str]) -> None:
    for name in names:
        for where, cells, _ in rows:
            if name not in cells:
                hint = "" if name in column_names(rows) else f" {COLUMNS_HINT}"
                raise BrewlensError(
                    f"{where}: `{name}` is missing; it has {', '.join(cells)}.{hint}"
                )


def meaning_of(row: Row, name: str, meanings: Mapping[str, Any]) -> Any:
    """What the word in the column `name` means. A word that `meanings` lacks is refused."""
    text = row.cells[name]
    if (word := whole(text).lower()) not in meanings:
        raise BrewlensError(
            f"{row.where}: `{name}` is {text!r:.40}; write one of {', '.join(meanings)}."
        )
    return meanings[word]


def separate_ids(rows: list[Row]) -> None:
    """Ids that restart in each file or split get its name in front."""
    scopes = [row.part or row.cells.get("split") for row in rows]
    seen: dict[tuple[str | None, ...], Row] = {}
    for row, scope in zip(rows, scopes, strict=True):
        name = row.cells["id"]
        # With the same prompt it is no restart, but a copy.
        for key in ((name, scope), (name, None, row.cells["prompt"])):
            if (first := seen.setdefault(key, row)) is not row:
                raise BrewlensError(
                    f"{row.where}: duplicate id '{name}', first used at {first.where}."
                )
    if len({row.cells["id"] for row in rows}) < len(rows):
        for row, scope in zip(rows, scopes, strict=True):
            row.cells["id"] = f"{scope}/{row.cells['id']}"


def _origins(source: Source, task: str | None, columns: Columns) -> Iterator[_Origin]:
    if (path := source_path(source)) is None:
        if task is not None:
            raise BrewlensError(
                f"`task` picks files in a folder, not rows of {source_name(source)}."
            )
        yield from _within(object_parts(source, source_name(source), columns, indexed=True))
        return
    files = data_files(path, task)
    if path.is_dir() and (skipped := skipped_files(path)):
        more = f" and {len(skipped) - 20:,} more" if len(skipped) > 20 else ""
        log.warning(f"{path}: skipped {', '.join(skipped[:20])}{more}, which are not read as data.")
    for file, (name, split) in files.items():
        label = "" if file == path else file.with_name(bare_name(file)).relative_to(path).as_posix()
        for inner in _within(file_parts(file, columns)):
            yield _Origin(
                inner.rows,
                "/".join(filter(None, [label, inner.part])),
                "/".join(filter(None, [label and name, inner.name])),
                inner.split or split,
            )


def _within(parts: list[Part]) -> Iterator[_Origin]:
    names = named_splits(part.name for part in parts)
    return (_Origin(part.rows, part.name, *names[part.name]) for part in parts)


def _warn_of_lookalikes(rows: list[Row]) -> None:
    def is_odd(prompt: str) -> bool:
        return "\xa0" in prompt or not unicodedata.is_normalized("NFC", prompt)

    if odd := [row.where for row in rows if is_odd(row.cells.get("prompt", ""))]:
        log.warning(
            f"{len(odd):,} of the prompts, the first at {odd[0]}, hold no-break spaces or accents "
            "as separate characters. They are kept, and give other tokens than the usual forms."
        )


def _size(record: Record) -> int:
    return sum(len(str(value)) for value in record.cells.values() if value is not None)


def _renamed(found: list[Record], columns: Columns) -> Iterator[Record]:
    present = dict.fromkeys(name for record in found for name in record.cells)
    sources = columns.sources(present)
    for ours, theirs in sources.items():
        if found and theirs and theirs not in present:
            raise BrewlensError(
                f"{found[0].where}: `columns` takes `{ours}` from `{theirs}`, which is not among "
                f"{', '.join(present)}."
            )
    replaced = {*sources, *sources.values()}
    for where, cells in found:
        kept = {name: value for name, value in cells.items() if name not in replaced}
        taken = {ours: cells.get(theirs) for ours, theirs in sources.items() if theirs}
        yield Record(where, kept | taken)


def _set_split(cells: dict[str, Any], origin: _Origin, where: str) -> None:
    if origin.split is None:
        if "split" not in cells:
            raise BrewlensError(
                f"{where}: '{origin.part}' stands beside training and test data, and is neither. "
                "Put train or test in its name, give it a `split` column, or move it away."
            )
    elif SPLITS.get(cells.setdefault("split", origin.split).strip().lower()) != origin.split:
        raise BrewlensError(
            f"{where}: its split '{cells['split']}' is not its folder's or file's, {origin.split}."
        )
