"""The parts and rows of one file, by its format."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text
from brewlens.data.files.delimited import delimited_rows
from brewlens.data.files.excel import sheets
from brewlens.data.files.finding import MAX_BYTES, file_format
from brewlens.data.files.objects import object_parts
from brewlens.data.records import (
    Columns,
    Part,
    Record,
    Rows,
    named_cells,
    records,
    with_class_names,
)


def file_parts(path: Path, columns: Columns) -> list[Part]:
    match file_format(path):
        case ".csv" | ".tsv":
            return [Part(delimited_rows(_text(path), path, columns))]
        case ".xlsx":
            return sheets(path, columns)
        case ".parquet":
            return [Part(_parquet(path))]
        case ".arrow":
            return [Part(_arrow(path))]
    return _json(_text(path), path, columns)


def read_records(path: Path) -> Iterator[Record]:
    """A file's rows with their values as they are."""
    for part in file_parts(path, Columns()):
        yield from records(part.rows)


def _text(path: Path) -> str:
    if path.suffix.lower() != ".gz":
        return read_text(path)
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as packed:
            text = packed.read(MAX_BYTES + 1)
    except UnicodeDecodeError as error:
        raise BrewlensError(f"{path} is not UTF-8 ({error}). Save it again as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise BrewlensError(f"{path} is not a readable gzip file: {error}.") from error
    if len(text) > MAX_BYTES:
        raise BrewlensError(
            f"{path} unpacks past the limit of {MAX_BYTES / 1e6:,.0f} MB. Take a part of it."
        )
    return text


def _parse_json(text: str, where: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            named_cells(pairs, where)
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


def _json(text: str, path: Path, columns: Columns) -> list[Part]:
    # The datasets library and pandas write either layout under any name.
    first, _, rest = text.lstrip().partition("\n")
    if file_format(path) == ".json":
        by_line = first.startswith("{") and first.rstrip().endswith("}") and rest.strip() != ""
    else:
        by_line = not first.startswith("[")
    if by_line:
        return [Part(_json_lines(text, path))]
    return object_parts(_parse_json(text, str(path)), str(path), columns, indexed=False)


def _json_lines(text: str, path: Path) -> Rows:
    for number, line in enumerate(io.StringIO(text), start=1):
        if line.strip():
            where = f"{path}, row {number}"
            yield where, _parse_json(line, where)


def _parquet(path: Path) -> Rows:
    try:
        with pq.ParquetFile(path) as file:
            # Small batches, so that the reader's limits stop a well-compressed giant early.
            yield from _batch_rows(file.iter_batches(batch_size=256), file.schema_arrow, path)
    except (pa.ArrowException, OSError) as error:
        raise BrewlensError(f"{path} is not a readable Parquet file: {error}") from error


def _arrow(path: Path) -> Rows:
    try:
        with pa.OSFile(str(path)) as file, pa.ipc.open_stream(file) as stream:
            yield from _batch_rows(stream, stream.schema, path)
    except (pa.ArrowException, OSError) as error:
        raise BrewlensError(
            f"{path} is not an Arrow stream, as `save_to_disk` writes: {error}. Save it as Parquet."
        ) from error


def _batch_rows(batches: Iterable[Any], schema: Any, path: Path) -> Rows:
    named_cells(((name, None) for name in schema.names), str(path))
    described = _parse_json((schema.metadata or {}).get(b"huggingface", b"{}"), str(path))
    classes = {
        name: feature["names"]
        for name, feature in described.get("info", {}).get("features", {}).items()
        # Other tools keep this note when they turn the numbers into text.
        if "names" in feature and name in schema.names
        if pa.types.is_integer(schema.field(name).type)
    }
    for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
        yield f"{path}, row {number}", with_class_names(row, classes)
