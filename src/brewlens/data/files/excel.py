"""Rows out of an Excel workbook."""

import logging
import re
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.data.files.finding import MAX_BYTES
from brewlens.data.records import MAX_TITLE_ROWS, Columns, Part, Rows, is_blank, named_cells

#: The most cells in the rectangle from A1 to a sheet's last cell, all of which is read into memory.
MAX_CELLS = 10_000_000

log = logging.getLogger(__name__)


def sheets(path: Path, columns: Columns) -> list[Part]:
    """Every visible sheet that has the header."""
    try:
        import fastexcel
    except ImportError as error:
        raise BrewlensError(
            f"Reading {path} needs the `excel` extra: pip install fastexcel. "
            "Or save it as CSV UTF-8."
        ) from error
    found, skipped, start = {}, [], None
    try:
        _check_size(path)
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=MAX_TITLE_ROWS + 1, dtypes="string"
            )
            top = sheet.to_polars().rows()
            start = start or next((row for row in top if any(row)), None)
            above = next((i for i, row in enumerate(top) if columns.is_header(row)), None)
            if above is not None and sheet.visible == "visible":
                body = _body(book, name, above + 1)
                found[name] = _rows(body, top[above], above + 2, f"{path}, {name}")
            elif top:
                skipped.append(name)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise BrewlensError(
            f"{path} is not a readable Excel workbook: {error}. Save it again as .xlsx, without a "
            "password."
        ) from error
    if not found:
        raise columns.no_header(f"A visible sheet of {path}", start or "")
    if skipped:
        log.warning(f"{path}: skipped sheets, hidden or without the header: {', '.join(skipped)}.")
    return [Part(rows, name if len(found) > 1 else "") for name, rows in found.items()]


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as book:
        if (size := sum(member.file_size for member in book.infolist())) > MAX_BYTES:
            raise BrewlensError(
                f"{path} unpacks to {size / 1e6:,.0f} MB and the limit is "
                f"{MAX_BYTES / 1e6:,.0f} MB. Take a part of it."
            )
        for member in book.namelist():
            width = height = 0
            # Cells that are only formatted close at once, and take no memory.
            for cell in re.finditer(rb'c r="([A-Z]+)(\d+)"[^>/]*>', book.read(member)):
                letters = enumerate(reversed(cell[1]))
                width = max(width, sum((letter - 64) * 26**i for i, letter in letters))
                height = max(height, int(cell[2]))
            if width * height > MAX_CELLS:
                raise BrewlensError(
                    f"{path}: a sheet spans {height:,} rows by {width:,} columns, and the limit is "
                    f"{MAX_CELLS:,} cells. Delete any stray cell far from the table."
                )


def _body(book: Any, name: str, skipped: int) -> pl.DataFrame:
    """The rows as text. Guessing types blanks words such as None, so it only finds booleans."""
    load = partial(book.load_sheet, name, header_row=None, skip_rows=skipped)
    text: pl.DataFrame = load(dtypes="string").to_polars()
    spelt = {"true": "True", "false": "False"}
    if not (maybe := [column.name for column in text if column.is_in(list(spelt)).any()]):
        return text
    guessed = load(schema_sample_rows=None, use_columns=maybe).selected_columns
    booleans = [column.name for column in guessed if column.dtype == "boolean"]
    return text.with_columns(pl.col(booleans).replace(spelt))


def _rows(body: pl.DataFrame, header: tuple[str | None, ...], first: int, place: str) -> Rows:
    for number, cells in enumerate(body.iter_rows(), start=first):
        if cells != header:  # Tables pasted below each other repeat it.
            named = (pair for pair in zip(header, cells, strict=False) if not is_blank(pair[0]))
            yield f"{place}, row {number}", named_cells(named, place)
