"""Rows out of Python objects: frames, Datasets, and the lists and dicts that JSON holds too."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.data.files.finding import SPLITS
from brewlens.data.records import COLUMNS_HINT, Columns, Part, named_cells, with_class_names


def object_parts(value: object, name: str, columns: Columns, *, indexed: bool) -> list[Part]:
    """The tables in an object. With `indexed`, messages also give each row's index, from 0."""

    def part(table: object, key: str = "") -> Part:
        place = f"{name}, {key}" if key else name
        rows = (
            (f"{place}, row {index + 1}" + (f" (index {index})" if indexed else ""), row)
            for index, row in enumerate(_rows(table, place, columns))
        )
        return Part(rows, key)

    if isinstance(value, Mapping) and not columns.is_header(value):
        tables = {str(key): table for key, table in value.items() if _is_table(table)}
        if _is(value, "datasets", "DatasetDict") or any(key.lower() in SPLITS for key in tables):
            return [part(table, key) for key, table in tables.items()]
    return [part(value)]


def _is(value: object, library: str, name: str) -> bool:
    """`isinstance` without an import: a library that nobody has imported has no objects yet."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _is_table(value: object) -> bool:
    return isinstance(value, Iterable | pl.LazyFrame) and not isinstance(value, str | bytes)


def _rows(table: Any, place: str, columns: Columns) -> Iterable[Any]:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        return table.iter_rows(named=True)
    if _is(table, "pandas", "DataFrame"):
        return _pandas_rows(table, place)
    if _is(table, "datasets", "Dataset") or _is(table, "datasets", "IterableDataset"):
        features = (table.features or {}).items()
        classes = {name: feature.names for name, feature in features if hasattr(feature, "names")}
        return (with_class_names(row, classes) for row in table.with_format(None))
    if isinstance(table, Mapping):
        return _mapping_rows(table, place, columns)
    if _is_table(table) or _is(table, "torch.utils.data", "Dataset"):
        return table
    raise BrewlensError(
        f"{place} holds no rows. Give a path, a DataFrame, a Dataset or one list of objects: "
        '[{"prompt": ..., "answer": ...}, ...].'
    )


def _pandas_rows(frame: Any, place: str) -> Iterator[dict[str, Any]]:
    # A column that was made the index, as `id` often is, is still a column.
    indices = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(indices) if indices else frame
    cells = frame.astype(object).where(frame.notna(), None)
    for row in cells.itertuples(index=False, name=None):
        yield named_cells(zip(frame.columns, row, strict=True), place)


def _mapping_rows(table: Mapping[Any, Any], place: str, columns: Columns) -> Iterable[Any]:
    """One row, a table by columns, a list under one key, or a layout of pandas' `to_json`."""
    values = list(table.values())
    all_mappings = bool(values) and all(isinstance(value, Mapping) for value in values)
    if columns.is_header(table):
        if all_mappings:
            index = dict.fromkeys(key for column in values for key in column)
            return ({name: column.get(key) for name, column in table.items()} for key in index)
        if not all(map(_is_table, values)):
            return [table]
        cells = [list(column) for column in values]
        if len(lengths := set(map(len, cells))) > 1:
            raise BrewlensError(f"{place}: its columns differ in length: {sorted(lengths)}.")
        return (dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True))
    if all_mappings and columns.is_header(values[0]):
        return values
    header, data = table.get("columns", ()), table.get("data", ())
    is_split = isinstance(header, list) and isinstance(data, list)
    if is_split and all(isinstance(row, list) and len(row) == len(header) for row in data):
        return (named_cells(zip(header, row, strict=True), place) for row in data)
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) == 1:
        return lists[0]
    raise BrewlensError(
        f'{place} must hold one list of objects, [{{"prompt": ..., "answer": ...}}, ...], or '
        f"those columns. Its keys are {list(table)!r:.120}. {COLUMNS_HINT}"
    )
