"""A finished table, as Parquet for programs, CSV for spreadsheets and HTML for the report."""

from html import escape
from pathlib import Path

import polars as pl
import polars.selectors as cs

from brewlens.core.files import write_text
from brewlens.storage import parquet

#: A page shows this many rows; the CSV and Parquet files have them all.
MAX_PAGE_ROWS = 5000

_STYLE = """
body { font: 13px/1.45 system-ui, sans-serif; margin: 1.5rem; color: #222; background: #fff }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .45rem; border-bottom: 1px solid #ddd; text-align: left }
th { position: sticky; top: 0; background: #f3f3f3 }
td { white-space: nowrap }
td.number { text-align: right }
tbody tr:hover { background: #f7f7f7 }
p, li { max-width: 60rem }
"""


def write_table(frame: pl.DataFrame, csv_path: Path, provenance: parquet.Provenance) -> None:
    """Write `csv_path` and its .parquet and .html siblings."""
    frame = blanked(frame)
    parquet.write(frame, csv_path.with_suffix(".parquet"), provenance)
    write_text(_inert(frame).write_csv(), csv_path)
    title = csv_path.stem.replace("_", " ").capitalize()
    write_text(html_page(title, html_table(frame)), csv_path.with_suffix(".html"))


def blanked(frame: pl.DataFrame) -> pl.DataFrame:
    """A table as it is delivered: NaN is a blank."""
    return frame.with_columns(cs.float().fill_nan(None))


def html_page(title: str, body: str) -> str:
    """A whole page. `title` is text; `body` is HTML."""
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>{body}</html>"
    )


def html_table(frame: pl.DataFrame) -> str:
    header = "".join(f"<th>{escape(name)}</th>" for name in frame.columns)
    rows = "\n".join(
        f"<tr>{''.join(map(_cell, row))}</tr>" for row in frame.head(MAX_PAGE_ROWS).iter_rows()
    )
    note = ""
    if frame.is_empty():
        note = "<p>This run has no rows for this table.</p>"
    elif frame.height > MAX_PAGE_ROWS:
        note = f"<p>The first {MAX_PAGE_ROWS:,} of {frame.height:,} rows; the CSV has all.</p>"
    return f"{note}<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"


def _cell(value: object) -> str:
    if value is None:
        return "<td></td>"
    if isinstance(value, float):
        digits = ".2e" if 0 < abs(value) < 0.001 else ".3f"
        return f'<td class="number">{value:{digits}}</td>'
    if isinstance(value, int) and not isinstance(value, bool):
        return f'<td class="number">{value}</td>'
    return f"<td>{escape(str(value))}</td>"


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def quoted(text: pl.Series) -> pl.Series:
        runs = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
        return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)

    safe = frame.with_columns(quoted(column) for column in frame.select(cs.string()))
    return safe.rename(dict(zip(frame.columns, quoted(pl.Series(frame.columns)), strict=True)))
