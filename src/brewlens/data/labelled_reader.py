"""Users' prompts with a label and roles, for `brewlens.probe`."""

from collections.abc import Mapping, Sequence

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.data.cells import ANSWER_COLUMNS, Listed
from brewlens.data.files.finding import SPLITS
from brewlens.data.labelled import labelled_frame
from brewlens.data.messages import read_chats
from brewlens.data.program_key import text_key
from brewlens.data.records import column_name
from brewlens.data.rows import Source, column_names, meaning_of, read_rows, require
from brewlens.data.spelling import whole, without_point_zero


def read_labelled(
    source: Source,
    label: str,
    roles: Sequence[str],
    columns: Mapping[str, str | None] | None = None,
) -> pl.DataFrame:
    """Read from wherever `read_examples` does, into the frame of `labelled_frame`.

    Rows need no `answer`. Without a `group`, only equal prompts share one.

    >>> rows = [{"prompt": "Lyon is in", "city": "Lyon", "country": "France"}]
    >>> read_labelled(rows, "country", ["city"])["where", "city", "country"].row(0)
    ('the list, row 1 (index 0)', 'Lyon', 'France')
    """
    if not isinstance(label, str) or not label.strip():
        raise BrewlensError(f"label is {label!r:.60}. Give the name of one column.")
    column = column_name(label)
    rows = read_rows(source, columns, verbatim=ANSWER_COLUMNS, beside=column)
    has_chats, names = read_chats(rows), column_names(rows)
    if column == "label" and column not in names:  # It was read as the missing `answer`.
        for row in rows:
            row.cells.update({column: row.cells["answer"]} if "answer" in row.cells else {})
    require(rows, ["prompt", *(name for name in ("group", "split") if name in names)])
    for number, row in enumerate(rows, start=1):
        where, cells, _ = row
        cells["where"], cells["id"] = where, cells.get("id", str(number))
        cells["group"] = whole(cells.get("group", text_key(cells["prompt"])))
        if not has_chats:
            cells.pop("messages", None)
        if "split" in cells:
            cells["split"] = meaning_of(row, "split", SPLITS)
        for name in cells.keys() & set(ANSWER_COLUMNS):
            # The rest of a list are aliases.
            text = cells[name].items[0] if isinstance(cells[name], Listed) else cells[name]
            cells[name] = without_point_zero(text)
    return labelled_frame([row.cells for row in rows], [label], roles)
