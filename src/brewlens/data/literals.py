"""Python literals in users' cells and models' answers. Their text is parsed and never executed."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

NOT_A_LITERAL = object()


def parse_literal(text: str) -> object:
    return parsed(ast.literal_eval, text)


def parsed(parse: Callable[[str], object], text: str) -> object:
    """What one of `ast`'s parsers makes of the text, or NOT_A_LITERAL if it refuses it."""
    with warnings.catch_warnings(action="ignore"):  # Such as about '\d' in a string.
        try:
            return parse(text.strip())
        except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
            return NOT_A_LITERAL


_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A string; or the end of a number or of a dict. Then any white space before a further item.
_ITEM_END = re.compile(rf"""({_STRING}|[\d.}}])(\s+(?=['"{{\d-]))?""", re.DOTALL)


def parse_list(text: str) -> list[Any] | None:
    """JSON, or a list, tuple or NumPy array as Python prints it. None for any other text.

    >>> parse_list('["a", null]'), parse_list("('a', 2)"), parse_list("['a b' 'c']")
    (['a', None], ['a', 2], ['a b', 'c'])
    >>> parse_list("[print('a')]")
    """
    value: object = None
    with suppress(ValueError, RecursionError):  # Then it is not JSON.
        value = json.loads(text, strict=False)
    if value is None:
        # NumPy prints no commas, and Python would join such strings into one.
        value = parse_literal(_ITEM_END.sub(lambda end: end[1] + "," * bool(end[2]), text))
    return list(value) if isinstance(value, list | tuple) else None
