"""The frame of prompts with labels and roles that `brewlens.probe` and the workflow both read."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from brewlens.core.chats import MESSAGES
from brewlens.core.errors import BrewlensError
from brewlens.data.cells import ANSWER_COLUMNS
from brewlens.data.records import column_name
from brewlens.data.roles import require_free, require_roles, twin_column
from brewlens.data.spelling import whole

_ALWAYS = ("where", "id", "group", "split", "prompt", "counterfactual", *ANSWER_COLUMNS)


def control_column(label: str) -> str:
    """The column that may name, for each row, the third class that a control moves towards."""
    return f"control_{column_name(label)}"


def declared_columns(labels: Sequence[str], roles: Sequence[str]) -> list[str]:
    """Every column that these labels and roles may use."""
    own = [name(given) for given in (*labels, *roles) for name in (column_name, twin_column)]
    return list(dict.fromkeys([*own, *map(control_column, labels)]))


def labelled_frame(
    rows: Sequence[Mapping[str, Any]], labels: Sequence[str], roles: Sequence[str]
) -> pl.DataFrame:
    """The rows, checked, with all that a probe may read of them as text, or else null.

    That is where, id, group, split, the prompt and its counterfactual with their answers and
    messages, and the `declared_columns`.
    """
    require_roles(rows, roles)
    for label in map(column_name, labels):
        require_free(label)
        for row in rows:
            if row.get(label) is None:
                filled = (name for name, cell in row.items() if cell and name != "where")
                raise BrewlensError(
                    f"{row['where']}: the label `{label}` is missing; the row has "
                    f"{', '.join(filled)}. Fill it in, or remove the row."
                )
    names = dict.fromkeys([*_ALWAYS, *MESSAGES.values(), *declared_columns(labels, roles)])
    return pl.DataFrame(
        [pl.Series(name, [_text(row.get(name)) for row in rows], pl.String) for name in names]
    )


def classes_in(rows: pl.DataFrame, column: str) -> list[str | None]:
    """A column's cells as the names of classes: ` 7`, `7` and `7.0` are one."""
    return [None if text is None else whole(text) for text in rows[column_name(column)]]


def _text(cell: object) -> str | None:
    return None if cell is None else str(cell)
