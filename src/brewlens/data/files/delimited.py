"""Rows out of CSV and TSV text."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.data.cells import ANSWER_COLUMNS
from brewlens.data.records import MAX_TITLE_ROWS, Columns, Rows, column_name, named_cells

#: Carries a cell's own space past the csv module, which skips every space after a separator. No
#: text that was decoded from a file holds it.
_OWN_SPACE = "\ud800"
_QUOTED = r' *"[^"]*(?:""[^"]*)*"'


def delimited_rows(text: str, path: Path, columns: Columns) -> Rows:
    delimiter, title_lines = _find_header(text, path, columns)
    lines = list(io.StringIO(text))[title_lines:]
    padded = _is_padded(lines, delimiter)
    if padded:
        lines = _with_own_spaces(lines, delimiter)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    row, line = title_lines + 1, title_lines + 1

    def place() -> str:
        # A spreadsheet counts rows and an editor lines; multi-line prompts set the two apart.
        return f"{path}, row {row}" + (f" (line {line})" if line != row else "")

    try:
        header = next(rows)
        while not header[-1].strip():
            header.pop()
        sources = columns.sources(list(map(column_name, header)))
        answers = {sources.get(name, name) for name in ANSWER_COLUMNS}
        spaces = [" " * (column_name(name) in answers) for name in header]
        row, line = row + 1, title_lines + rows.line_num + 1
        for cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise BrewlensError(
                    f"{place()}: {len(cells)} cells under {len(header)} headers. A cell that holds "
                    f"{delimiter!r} or a line break must be in quotes."
                )
            if padded:
                cells = [c.replace(_OWN_SPACE, s, 1) for c, s in zip(cells, spaces, strict=False)]
            if cells != header:  # Joined files repeat it.
                yield place(), named_cells(zip_longest(header, cells, fillvalue=""), place())
            row, line = row + 1, title_lines + rows.line_num + 1
    except csv.Error as error:
        raise BrewlensError(
            f'{place()}: {error}. A quoted cell must be closed, with each " inside it doubled, '
            f"and hold at most {csv.field_size_limit():,} characters."
        ) from error


def _find_header(text: str, path: Path, columns: Columns) -> tuple[str, int]:
    """The delimiter that gives a `prompt` and an `answer` header, and the lines above those."""
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS + 1)):
        for delimiter in ",;\t|":
            with suppress(csv.Error):  # Then it is not the header.
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if columns.is_header(cells):
                    return delimiter, number
    raise columns.no_header(path, text.lstrip().partition("\n")[0])


def _is_padded(lines: list[str], delimiter: str) -> bool:
    """Whether the whole file is typed as `a, b, c`. Otherwise a leading space is a prompt's own."""
    if f"{delimiter} " not in lines[0]:
        return False
    mark = re.escape(delimiter)
    unquoted = re.sub(rf"(?m)(^|{mark}){_QUOTED}", r"\1", "".join(lines))
    return not re.search(rf"{mark}[^ \n{mark}]", unquoted)


def _with_own_spaces(lines: list[str], delimiter: str) -> list[str]:
    """In `a, b,  c`, mark the second space as the cell's own, unless spaces align the columns."""
    if f"{delimiter}  " in lines[0]:
        return lines
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?m)(?:^|{mark}){_QUOTED}|({mark} ) (?=[^\s"{mark}])')
    marked = cell.sub(lambda found: found[1] + _OWN_SPACE if found[1] else found[0], "".join(lines))
    return list(io.StringIO(marked))
