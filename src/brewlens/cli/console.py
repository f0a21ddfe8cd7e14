"""The terminal, for users' text."""

from typing import Any

from rich.console import Console


def plain_console(**options: Any) -> Console:
    """A console without markup, so that a user's brackets and colons stay text."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)
