"""Rows out of CSV, TSV, JSON, JSON Lines and Parquet files, each with its place for messages."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text

#: The header may follow this many title rows.
MAX_TITLE_ROWS = 20


class Record(NamedTuple):
    where: str
    cells: dict[str, Any]


@lru_cache(maxsize=1024)
def column_name(header: str) -> str:
    """Headers match whatever their case and spacing.

    >>> column_name(" Result  Var "), column_name("metadata.depth")
    ('result_var', 'depth')
    """
    return re.sub(r"[\s-]+", "_", header.strip().lower()).removeprefix("metadata.")


def is_blank(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def read_records(path: Path) -> Iterator[Record]:
    """The rows that hold anything, with the keys under `metadata` as columns."""
    read = {".csv": _delimited, ".tsv": _delimited, ".json": _json, ".parquet": _parquet}
    for where, row in read.get(path.suffix.lower(), _json_lines)(path):
        if row is None:
            continue
        if not isinstance(row, dict):
            raise BrewlensError(f"{where}: expected an object with named fields, not {row!r:.40}.")
        cells = _named(row.items(), where)
        if isinstance(cells.get("metadata"), dict):
            nested = _named(cells.pop("metadata").items(), where)
            cells |= {name: value for name, value in nested.items() if is_blank(cells.get(name))}
        if not all(map(is_blank, cells.values())):
            yield Record(where, cells)


def _named(pairs: Iterable[tuple[str, Any]], where: str) -> dict[str, Any]:
    named = [(column_name(name), value) for name, value in pairs if name.strip()]
    cells = dict(named)
    if len(cells) < len(named):
        ((name, _),) = Counter(name for name, _ in named).most_common(1)
        raise BrewlensError(f"{where}: '{name}' is there twice. Rename or remove one.")
    return cells


def _delimited(path: Path) -> Iterator[tuple[str, Any]]:
    text = read_text(path)
    delimiter, title_lines = _find_header(text, path)
    lines = list(io.StringIO(text))[title_lines:]
    padded = _is_padded(lines, delimiter)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    row, line = title_lines + 1, title_lines + 1

    def place() -> str:
        # A spreadsheet counts rows and an editor lines; multi-line prompts set the two apart.
        return f"{path}, row {row}" + (f" (line {line})" if line != row else "")

    try:
        header = next(rows)
        while not header[-1].strip():
            header.pop()
        row, line = row + 1, title_lines + rows.line_num + 1
        for cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise BrewlensError(
                    f"{place()}: {len(cells)} cells under {len(header)} headers. A cell that holds "
                    f"{delimiter!r} or a line break must be in quotes."
                )
            if cells != header:  # Joined files repeat it.
                yield place(), _named(zip_longest(header, cells, fillvalue=""), place())
            row, line = row + 1, title_lines + rows.line_num + 1
    except csv.Error as error:
        raise BrewlensError(
            f'{place()}: {error}. A quoted cell must be closed, with each " inside it doubled, '
            f"and hold at most {csv.field_size_limit():,} characters."
        ) from error


def _find_header(text: str, path: Path) -> tuple[str, int]:
    """The delimiter that gives a `prompt` and an `answer` header, and the lines above those."""
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS + 1)):
        for delimiter in ",;\t|":
            with suppress(csv.Error):  # Then it is not the header.
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if {"prompt", "answer"} <= set(map(column_name, cells)):
                    return delimiter, number
    first = text.lstrip().partition("\n")[0]
    raise BrewlensError(
        f"{path} needs a header row with `prompt` and `answer` columns. It starts: {first!r:.80}"
    )


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether the whole file is typed as `a, b, c`. Otherwise a leading space is a prompt's own."""
    if f"{delimiter} " not in lines[0]:
        return False
    mark = re.escape(delimiter)
    unquoted = re.sub(rf'(?m)(^|{mark}) *"[^"]*(?:""[^"]*)*"', r"\1", "".join(lines))
    return not re.search(rf"{mark}[^ \n{mark}]", unquoted)


def _parse_json(text: str, where: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            _named(pairs, where)
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=unique)
    except BrewlensError:
        raise
    except (ValueError, RecursionError) as error:
        raise BrewlensError(
            f"{where} is not valid JSON: {error}. A .json file holds one list of objects, and a "
            ".jsonl file one object on each line."
        ) from error


def _json(path: Path) -> Iterator[tuple[str, Any]]:
    rows = _parse_json(read_text(path), str(path))
    if isinstance(rows, dict):
        lists = [value for value in rows.values() if isinstance(value, list)]
        rows = lists[0] if len(lists) == 1 else rows
    if not isinstance(rows, list):
        raise BrewlensError(
            f'{path} must hold one list of objects: [{{"prompt": ..., "answer": ...}}, ...].'
        )
    for number, row in enumerate(rows, start=1):
        yield f"{path}, row {number}", row


def _json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(io.StringIO(read_text(path)), start=1):
        if line.strip():
            where = f"{path}, row {number}"
            yield where, _parse_json(line, where)


def _parquet(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with pq.ParquetFile(path) as file:
            _named(((name, None) for name in file.schema_arrow.names), str(path))
            # Small batches, so that the reader's limits stop a well-compressed giant early.
            batches = (batch.to_pylist() for batch in file.iter_batches(batch_size=256))
            for number, row in enumerate((row for batch in batches for row in batch), start=1):
                yield f"{path}, row {number}", row
    except (pa.ArrowException, OSError) as error:
        raise BrewlensError(f"{path} is not a readable Parquet file: {error}") from error
