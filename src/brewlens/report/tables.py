"""A finished table, as Parquet for programs, CSV for spreadsheets and HTML for the report."""

from collections.abc import Collection
from pathlib import Path

import polars as pl
import polars.selectors as cs

from brewlens.core.files import write_text
from brewlens.report.table_page import table_page
from brewlens.storage import parquet


def write_table(
    frame: pl.DataFrame,
    csv_path: Path,
    provenance: parquet.Provenance,
    why_empty: str = "",
    links: Collection[str] = (),
) -> None:
    """Write `csv_path` and its .parquet and .html siblings. Columns in `links` hold paths."""
    frame = blanked(frame)
    parquet.write(frame, csv_path.with_suffix(".parquet"), provenance)
    write_text(_inert(frame).write_csv(), csv_path)
    write_text(table_page(csv_path.stem, frame, why_empty, links), csv_path.with_suffix(".html"))


def blanked(frame: pl.DataFrame) -> pl.DataFrame:
    """A table as it is delivered: NaN is a blank."""
    return frame.with_columns(cs.float().fill_nan(None))


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def quoted(text: pl.Series) -> pl.Series:
        runs = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
        return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)

    safe = frame.with_columns(quoted(column) for column in frame.select(cs.string()))
    return safe.rename(dict(zip(frame.columns, quoted(pl.Series(frame.columns)), strict=True)))
