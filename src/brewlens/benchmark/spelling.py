"""One value, however it is spelt: numbers, answers and the levels of a dimension."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from brewlens.benchmark.records import ClassName
from brewlens.core.errors import BrewlensError

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2}|\.)?")

_FRACTION = re.compile(r"[-+]?(0|[1-9][0-9]*)?[.,][0-9]+")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")

log = logging.getLogger(__name__)


def whole(text: str) -> str:
    """`7`, ` 7 `, `7.0` and `7,0` are one value. `7.000` could be thousands, and is left alone."""
    number = WHOLE_NUMBER.fullmatch(text.strip())
    return number[1] if number else text.strip()


def plain(value: object) -> str | int:
    """An answer or level from a config or a call: 1.0 is 1, and True is text."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else str(value)


def match_answer(text: str, answers: Collection[str]) -> str | None:
    for spelling in (text.strip(), whole(text)):
        if spelling in answers:
            return spelling
    # Spreadsheets turn True into TRUE.
    alike = [answer for answer in answers if answer.lower() == text.strip().lower()]
    if alike:
        return alike[0] if len(alike) == 1 else None
    if isinstance(text, ClassName):
        return str(text.number) if str(text.number) in answers else None
    # Only where the answers are a yes and a no: among ten digits, True is no 1.
    meanings = {TRUTH.get(answer.lower()): answer for answer in answers}
    if len(answers) == 2 and set(meanings) == {True, False}:
        return meanings.get(TRUTH.get(whole(text).lower()))
    return None


def level_spellings(
    places: dict[str, str], name: str, listed: Sequence[object] | None
) -> dict[str, str]:
    """Each spelling in a dimension's column -> its level. `places` says where each first occurs.

    A level is spelt as in `listed`, or else as it first appears.

    >>> level_spellings(dict.fromkeys(["easy", "Easy", "0,5", "0.50"], "row 1"), "kind", None)
    {'easy': 'easy', 'Easy': 'easy', '0,5': '0.5', '0.50': '0.5'}
    """
    known = [str(plain(level)) for level in listed or []]
    levels = {_level_key(level): level for level in reversed(known)}
    spellings = {}
    for text, where in places.items():
        if listed is None:
            _check_thousands(text, places, name)
            spellings[text] = levels.setdefault(_level_key(text), _tidy(text))
        elif level := text.strip() if text.strip() in known else levels.get(_level_key(text)):
            spellings[text] = level
        else:
            raise BrewlensError(
                f"{where}: `{name}` has the level {text.strip():.40}, which is not among {listed}. "
                "List it under `dimensions`."
            )
    if listed is None:
        merged = {_tidy(text): level for text, level in spellings.items() if _tidy(text) != level}
        if merged:
            log.warning(
                f"`{name}`: {readings(merged.items())}. To keep levels apart, list them under "
                "`dimensions`."
            )
    return spellings


def readings(pairs: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{text!r} is read as {meaning!r}" for text, meaning in pairs)


def _tidy(text: str) -> str:
    text = whole(text)
    is_fraction = _FRACTION.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text)
    return text.replace(",", ".") if is_fraction else text


def _level_key(text: str) -> str | Decimal:
    text = whole(text)
    if _MAYBE_THOUSANDS.fullmatch(text):
        return text.replace(",", ".")
    if _FRACTION.fullmatch(text) or WHOLE_NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _check_thousands(text: str, places: dict[str, str], name: str) -> None:
    """`1,000` is a level of its own, unless a 1 or a 1000 beside it makes its meaning matter."""
    if not _MAYBE_THOUSANDS.fullmatch(number := text.strip()):
        return
    fraction = Decimal(number.replace(",", "."))
    for other in places:
        if _level_key(other) in (fraction, fraction * 1000):
            raise BrewlensError(
                f"{places[text]}: `{name}` is {number}, which may or may not be the level "
                f"{other.strip()} at {places[other]}. Spell each level one way."
            )
