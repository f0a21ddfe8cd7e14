"""Roles: columns that hold a piece of each prompt, and stand for that piece's last token."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.data.records import column_name

#: The role of a prompt's last token, which needs no column.
LAST = "last"

log = logging.getLogger(__name__)


def role_names(roles: str | Iterable[str]) -> list[str]:
    """The argument `roles` as a list of one or more different names."""
    names = list(roles) if isinstance(roles, Iterable) and not isinstance(roles, str) else [roles]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise BrewlensError(
            f"roles is {roles!r:.60}. Give names of columns, or 'last', as in ['subject', 'last']."
        )
    if len(set(map(column_name, names))) < len(names):
        raise BrewlensError(f"roles is {names!r:.80}, which names a role twice. List each once.")
    for name in names:
        require_free(column_name(name))
    return names


def require_free(column: str) -> None:
    """Refuse a role or a label whose column would be overwritten."""
    if column == "where":
        raise BrewlensError(
            "brewlens uses the column name `where` itself. Give yours another, as with "
            "`columns: {place: where}`."
        )


def twin_column(name: str) -> str:
    """The column that holds, for a row's counterfactual, what the column `name` does for it."""
    return f"counterfactual_{column_name(name)}"


def piece_of(row: Mapping[str, Any], role: str, side: str = "prompt") -> str | None:
    """The role's text in the row's `prompt` or `counterfactual`. The role `last` has none."""
    if (column := column_name(role)) == LAST:
        return None
    changed = row.get(twin_column(role)) if side == "counterfactual" else None
    piece: str = row[column] if changed is None else changed
    return piece


def require_roles(
    rows: Sequence[Mapping[str, Any]], roles: Sequence[str], sides: Sequence[str] = ("prompt",)
) -> None:
    """Refuse, before a model is loaded, a role whose text is not exactly once in each prompt.

    Each row has its place, for messages, in `where`.
    """
    for role in roles:
        column = column_name(role)
        if column == LAST:
            if any(row.get(LAST) for row in rows):
                log.warning(
                    "The role `last` is the prompt's last token, so the column `last` is unused. "
                    "To use it, give it another name, as with `columns: {surname: last}`."
                )
            continue
        for row in rows:
            if not isinstance(row.get(column), str):
                filled = (name for name, cell in row.items() if cell and name != "where")
                raise BrewlensError(
                    f"{row['where']}: the role `{column}` has no text; the row has "
                    f"{', '.join(filled)}. Put a piece of the prompt in a column `{column}`."
                )
            for side in sides:
                _require_once(row, column, side)


def _require_once(row: Mapping[str, Any], column: str, side: str) -> None:
    text, piece = row[side], piece_of(row, column, side)
    assert piece is not None
    holder = column if side == "prompt" else twin_column(column)
    start = f"{row['where']}: the role `{column}` is {piece!r:.60}, which"
    if (first := text.find(piece)) < 0:
        raise BrewlensError(
            f"{start} does not occur in the {side} {text!r:.80}. Copy an exact piece of the {side} "
            f"into `{holder}`."
        )
    if (again := text.find(piece, first + 1)) >= 0:
        around = (text[max(0, at - 12) : at + len(piece)] for at in (first, again))
        raise BrewlensError(
            f"{start} occurs twice or more in the {side}: "
            f"{' and '.join(f'{own!r:.80}' for own in around)}. Begin `{holder}` with some of the "
            "text before the one that you mean; a role stands for its last token."
        )
