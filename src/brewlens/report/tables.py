"""A finished table, as Parquet for programs, CSV for spreadsheets and HTML for the report.

The HTML page is plain until the run's viewer script makes it one that sorts.
"""

import re
from collections.abc import Collection
from html import escape
from pathlib import Path

import polars as pl
import polars.selectors as cs

from brewlens.core.files import write_text
from brewlens.report.viewer.assets import packed
from brewlens.storage import layout, parquet

#: A page shows this many rows without the viewer, and all with it.
PLAIN_ROWS = 200

_STYLE = """
body { font: 13px/1.45 system-ui, sans-serif; margin: .7rem 1.5rem; color: #222; background: #fff }
h1 { font-size: 1.15rem; margin: 0 }
.captioned :is(h1, nav, #caption) { display: none }
nav { display: flex; flex-wrap: wrap; gap: 0 1em; margin-bottom: .4rem }
a { color: #0062a0 }
p, details { margin: .3rem 0; max-width: 70rem }
summary { cursor: pointer; color: #555 }
abbr { text-decoration: underline dotted #888; cursor: help }
.literal { font-family: ui-monospace, monospace; font-size: .92em }
.verdicts p { margin-left: 1rem }
.verdicts b { padding: 0 .3em; border: 1px solid; border-radius: 3px }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem .8rem; margin: .3rem 1rem }
dd { margin: 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .45rem; border-bottom: 1px solid #ddd; text-align: left }
th, td { white-space: nowrap }
td.number { text-align: right }
.long { white-space: normal; width: 30rem }
.tools { max-width: none; display: flex; flex-wrap: wrap; gap: .3rem 1rem; margin: .5rem 0 0 }
.tools * { font: inherit; max-width: 100% }
"""
# A page inside the report has no folder, so the report hands it the script. The frame's name is
# REPORT_FRAME of viewer/common.js.
_LOADER = f"""<script type="module">
const run = (source) => document.body.append(Object.assign(document.createElement("script"), source));
if (window.name === "brewlens-result") {{
  document.body.className = "captioned";
  const trusted = (sender) => !location.protocol.startsWith("http") || sender === origin;
  onmessage = (event) => event.source === parent && trusted(event.origin) && run({{ text: event.data.viewer }});
  parent.postMessage({{ wants: "viewer" }}, "*");
}} else run({{ src: "../{layout.VIEWER}" }});
</script>"""  # noqa: E501
_NAVIGATION = (
    f'<nav><a href="../{layout.SUMMARY_PAGE}">Summary</a><a href="findings.html">Findings</a>'
    f'<a href="../{layout.EXPLORER}">Explorer</a>'
    f'<a href="../{layout.SUMMARY_PAGE}#contents">All results</a>'
    f'<a href="../{layout.SUMMARY_PAGE}#glossary">Glossary</a></nav>'
)
#: The viewer fills it in, so that a new caption reruns no table.
_CAPTION = '<div id="caption"></div>'
#: The tables whose intervals are corrected, as the verdicts are.
_CORRECTED = {"findings", "lens_bands", "lens_onsets"}
_UNCORRECTED = (
    '<p id="uncorrected">The intervals in this table are not corrected for their number, so about '
    "one in twenty misleads by chance. Only the findings give verdicts.</p>"
)
#: Numbers that name a row, as text does.
_NAMING = {"layer", "head", "offset", "alpha", "fold", "setting", "size", "rank"}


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
    write_text(_table_page(csv_path.stem, frame, why_empty, links), csv_path.with_suffix(".html"))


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


def html_page(title: str, body: str, above: str = "") -> str:
    """A whole page. `title` is text; `body` is HTML, and so is what goes `above` the title."""
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
        f"<style>{_STYLE}</style>{above}<h1>{escape(title)}</h1>{body}</html>"
    )


def _table_page(name: str, frame: pl.DataFrame, why_empty: str, links: Collection[str]) -> str:
    """The columns named in `links` hold paths in the results folder, separated by spaces."""
    words = name.replace("_", " ").capitalize()
    title = re.sub(r"(?i)\b(auc|fjc|kl)\b", lambda short: short[0].upper(), words)
    if frame.is_empty():
        columns = escape(", ".join(frame.columns))
        reason = f"<p><b>No rows.</b> {why_empty}</p><p>Columns: {columns}.</p>"
        return html_page(title, _CAPTION + reason + _LOADER, _NAVIGATION)
    content = {
        "name": name,
        "columns": [
            {"name": column, "kind": "links" if column in links else _kind(dtype)}
            for column, dtype in frame.schema.items()
        ],
        "names": _row_names(frame),
        "rows": frame.cast(pl.String).rows(),
    }
    rows = f'<script id="rows" type="application/octet-stream">{packed(content)}</script>'
    intervals = any(column == "low" or column.endswith("_low") for column in frame.columns)
    note = _UNCORRECTED if intervals and name not in _CORRECTED else ""
    body = f'{_CAPTION}{note}<div id="plain">{_plain(frame)}</div>{rows}{_LOADER}'
    return html_page(title, body, _NAVIGATION)


def _kind(dtype: pl.DataType) -> str:
    return "float" if dtype.is_float() else "integer" if dtype.is_integer() else "text"


def _row_names(frame: pl.DataFrame) -> int:
    """How many columns, from the left, name the rows: those before the first measure."""
    for count, (column, dtype) in enumerate(frame.schema.items()):
        measure = dtype.is_numeric() and column not in _NAMING
        if count and (measure or not frame[:, :count].is_duplicated().any()):
            return count
    return 1


def _plain(frame: pl.DataFrame) -> str:
    header = "".join(f"<th>{escape(name)}</th>" for name in frame.columns)
    rows = "\n".join(
        f"<tr>{''.join(map(_cell, row))}</tr>" for row in frame.head(PLAIN_ROWS).iter_rows()
    )
    note = ""
    if frame.height > PLAIN_ROWS:
        note = f"<p>The first {PLAIN_ROWS:,} of {frame.height:,} rows; the CSV has all.</p>"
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
