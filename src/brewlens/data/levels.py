"""The levels of a dimension: one each, however their cells spell them."""

import logging
import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.data.spelling import plain, readings, whole

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?|[.,][0-9]+)(?:e[-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([., ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
# 1.125 is taken at its word; 1,125 and 1.500 could as well be thousands.
_DOUBTFUL = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3}|\.[0-9]{2}0)")

log = logging.getLogger(__name__)


def level_spellings(
    places: dict[str, str], name: str, listed: Sequence[object] | None
) -> dict[str, str]:
    """Each spelling in a dimension's column -> its level. `places` says where each first occurs.

    A level is spelt as in `listed`, or else as it first appears.

    >>> level_spellings(dict.fromkeys(["easy", "Easy", "0,5", "0.50"], "row 1"), "kind", None)
    {'easy': 'easy', 'Easy': 'easy', '0,5': '0.5', '0.50': '0.5'}
    """
    doubtful = _doubtful(places)
    if listed is not None:
        known = [str(plain(level)) for level in listed]
        return {
            text: _listed_level(text, text in doubtful, known, f"{where}: `{name}`")
            for text, where in places.items()
        }
    _check_numbers(places, doubtful, name)
    tidy = {text: text.strip() if text in doubtful else _tidy(text) for text in places}
    levels: dict[str | Decimal, str] = {}
    spellings = {text: levels.setdefault(_key(text), tidy[text]) for text in places}
    if merged := {tidy[text]: level for text, level in spellings.items() if tidy[text] != level}:
        log.warning(
            f"`{name}`: {readings(merged.items())}. To keep levels apart, list them under "
            "`dimensions`."
        )
    return spellings


def ordered(levels: list[Any]) -> list[Any]:
    """The levels in order: numbers by size, and words as they first appear."""
    keys = {level: _key(re.sub(r"\A0+(?=[0-9])", "", str(level))) for level in levels}
    if any(isinstance(key, str) for key in keys.values()):
        return levels
    return sorted(levels, key=keys.__getitem__)


def _key(text: str) -> str | Decimal:
    """A key that is equal for all spellings of one level."""
    text = whole(" ".join(unicodedata.normalize("NFKC", text).casefold().split()))
    if not _NUMBER.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if _NUMBER.fullmatch(text) or text in ("inf", "-inf"):
        return Decimal(text.replace(",", "."))
    return text


def _tidy(text: str) -> str:
    key = _key(text)
    return whole(f"{key:f}") if isinstance(key, Decimal) and key.is_finite() else text.strip()


def _doubtful(texts: Collection[str]) -> dict[str, Decimal]:
    """Each cell such as 1,125 -> its value as thousands, unless another has that decimal mark."""
    unsure = [text for text in texts if _DOUBTFUL.fullmatch(text.strip())]
    sure = "".join(text for text in texts if text not in unsure and _NUMBER.fullmatch(text.strip()))
    return {
        text: Decimal(re.sub("[.,]", "", text)) for text in unsure if text.strip()[-4] not in sure
    }


def _listed_level(text: str, doubtful: bool, known: list[str], place: str) -> str:
    if (text := text.strip()) in known:
        return text
    keys = [_key(text), *([_key(re.sub("[.,]", "", text))] if doubtful else [])]
    match [level for level in known if _key(level) in keys]:
        case [level]:
            return level
        case []:
            raise BrewlensError(
                f"{place} has the level {text:.40}, which is not among {', '.join(known)}. List it "
                "under `dimensions`."
            )
        case several:
            raise BrewlensError(
                f"{place} is {text:.40}, which could be {' or '.join(several)}. Spell it as one."
            )


def _check_numbers(places: dict[str, str], doubtful: dict[str, Decimal], name: str) -> None:
    """Refuse NaN among numbers, and a doubtful number whose meaning changes the levels' order."""
    keys = {text: _key(text) for text in places}
    numbers = {text: key for text, key in keys.items() if isinstance(key, Decimal)}
    if numbers and (gap := next((text for text, key in keys.items() if key == "nan"), None)):
        raise BrewlensError(f"{places[gap]}: `{name}` is {gap}. Give the row a level.")
    for text, thousands in doubtful.items():
        for other, value in numbers.items():
            if other not in doubtful and abs(numbers[text]) <= abs(value) <= abs(thousands):
                raise BrewlensError(
                    f"{places[text]}: `{name}` is {text}, which could be {thousands} or "
                    f"{numbers[text].normalize():f}. Write it so, or list the levels under "
                    "`dimensions`."
                )
