"""Which token a position names: an index, or a piece of the prompt's text."""

import logging
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.data.roles import piece_of
from brewlens.engine.edits import Position
from brewlens.engine.text.tokens import Tokens

#: Two letters or digits, of the scripts that put spaces between words.
_WITHIN_WORD = re.compile(r"[^\W_\u0e00-\uffff]{2}")

log = logging.getLogger(__name__)


class Locator:
    """Positions in prompts, as how many tokens follow, which a BOS does not change."""

    def __init__(
        self,
        tokens: Tokens,
        texts: Sequence[str],
        ids: Sequence[Sequence[int]],
        names: Sequence[str] | None = None,
    ) -> None:
        self._tokens, self._texts, self._ids = tokens, texts, ids
        self._names = names or range(len(texts))
        self._starts: dict[int, list[int] | None] = {}
        self._warned = False

    def each(self, position: Position | Sequence[Position]) -> Ints:
        """How many tokens follow `position`, which holds for all prompts or lists one for each."""
        n, given = len(self._ids), position
        listed: Any = given if isinstance(given, list | tuple | np.ndarray) else [given] * n
        if len(listed) != n:
            raise BrewlensError(f"Got {len(listed)} positions for {n} prompts. Pass one, or {n}.")
        return np.array([self.back(row, own) for row, own in enumerate(listed)], np.int64)

    def of_roles(
        self, row: int, cells: Mapping[str, Any], roles: Sequence[str], side: str = "prompt"
    ) -> list[int]:
        """The tokens that follow each role, whose texts are in the `cells` of the user's row."""
        return [self.back(row, piece_of(cells, role, side) or -1) for role in roles]

    def back(self, row: int, position: Position) -> int:
        name, length = self._names[row], len(self._ids[row])
        if isinstance(position, str) and position:
            return self._after_piece(row, position)
        if isinstance(position, bool) or not isinstance(position, int | Integral):
            raise BrewlensError(
                f"{position!r} is no position in prompt {name}. Give a token's index, or a piece "
                "of the prompt's text."
            )
        if not -length <= position < length:
            raise BrewlensError(
                f"Position {position} is outside prompt {name}, which has {length} tokens. Use 0 "
                f"to {length - 1}, or -1 to -{length} from its end, or a piece of its text."
            )
        return length - 1 - int(position) % length

    def _after_piece(self, row: int, piece: str) -> int:
        """How many tokens follow the piece's last, which is the first to have seen all of it."""
        name, text = self._names[row], self._texts[row]
        start = text.find(piece)
        if start < 0:
            raise BrewlensError(
                f"The position {piece!r:.60} does not occur in prompt {name}. Copy a piece of its "
                "text exactly, or give a token's index."
            )
        if (again := text.find(piece, start + 1)) >= 0:
            around = (text[max(0, at - 12) : at + len(piece)] for at in (start, again))
            raise BrewlensError(
                f"The position {piece!r:.60} matches twice or more in prompt {name}: "
                f"{' and '.join(f'{own!r:.80}' for own in around)}. Add some of the text before "
                "it, or give a token's index."
            )
        self._warn_inside_word(name, text, start, piece)
        if row not in self._starts:
            self._starts[row] = self._tokens.starts(text)
        if (starts := self._starts[row]) is None:
            raise BrewlensError(
                f"This tokenizer does not say where its tokens are in prompt {name}. Give the "
                "position as a token's index."
            )
        following = len(starts) - bisect_left(starts, start + len(piece))
        return min(following, len(self._ids[row]) - 1)

    def _warn_inside_word(self, name: object, text: str, start: int, piece: str) -> None:
        end = start + len(piece)
        if not self._warned and any(at and _WITHIN_WORD.match(text, at - 1) for at in (start, end)):
            self._warned = True
            log.warning(
                f"The position {piece!r:.60} cuts a word in prompt {name}: "
                f"{text[max(0, start - 12) : end + 12]!r:.90}. A position is"
                " a piece of text, and names the one token that holds its end. Give the "
                "whole word, or a token's index."
            )
