"""One value, however it is spelt: whole numbers, truth values and answers."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

from brewlens.data.records import ClassName

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2}|\.)?")
_SHOWN = 12


def whole(text: str) -> str:
    """`7`, ` 7 `, `7.0` and `7,0` are one value. `7.000` could be thousands, and is left alone."""
    number = WHOLE_NUMBER.fullmatch(text.strip())
    return number[1] if number else text.strip()


def without_point_zero(text: str) -> str:
    """Undo the saving of a whole number as a float. Unlike `whole`, this keeps white space."""
    return re.sub(r"\A([0-9]+)[.,]0\Z", r"\1", text)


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


def readings(pairs: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{text!r} is read as {meaning!r}" for text, meaning in pairs)


def shown(answers: Collection[str]) -> str:
    """The first few answers, for a message."""
    texts = (text if len(text) < 40 else f"{text[:39]}…" for text in islice(answers, _SHOWN))
    return ", ".join(texts) + ", …" * (len(answers) > _SHOWN)
