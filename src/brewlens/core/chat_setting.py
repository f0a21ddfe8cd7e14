"""The setting `chat`, as a config, a call or a command line gives it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.core.task import CHAT_DATE, Chat

ChatSetting = bool | Mapping[str, Any] | None


def chat_of(setting: ChatSetting) -> Chat | None:
    """Read true, or a mapping with a `system` prompt, a started `reply` and a `date`.

    The mapping's other keys are variables for the model's template.
    """
    if not isinstance(setting, Mapping):
        if setting not in (None, True, False):
            raise BrewlensError(
                f"`chat` is {setting!r:.40}. Give true, or a mapping such as {{'system': '...'}}."
            )
        return Chat() if setting else None
    given = {str(key): value for key, value in setting.items()}
    system, reply = given.pop("system", None), given.pop("reply", None) or ""
    if not (isinstance(system, str | None) and isinstance(reply, str)):
        raise BrewlensError(f"In `chat`, `system` and `reply` are text, not as in {setting!r:.80}.")
    day = str(given.pop("date", None) or CHAT_DATE)
    try:
        day = date.fromisoformat(day).isoformat()
    except ValueError as error:
        raise BrewlensError(f"In `chat`, the date is {day!r:.40}. Write YYYY-MM-DD.") from error
    # A command line gives false as text, which a template would take for true.
    truth = {"true": True, "false": False}
    variables = {key: truth.get(str(value).lower(), value) for key, value in given.items()}
    return Chat(system, reply, day, variables)
