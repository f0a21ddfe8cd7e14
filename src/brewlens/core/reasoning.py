"""The setting `reasoning`, with which a model writes before its answer is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

#: In a task's examples as one model saw them, the column with what it wrote.
WRITTEN = "#reasoning"


@dataclass(frozen=True)
class Reasoning:
    """The model writes up to `max_tokens`, and its answer is read after `cue`."""

    max_tokens: int = 256
    cue: str = "\nThe answer is"
    #: Texts that end the reasoning, besides the cue and the model's own end of thinking.
    stop: list[str] = field(default_factory=list)
    temperature: float = 0.0
    seed: int = 0


def reasoning_of(setting: bool | Mapping[str, Any] | None) -> Reasoning | None:
    """Read the setting `reasoning`, which the schema has checked."""
    if isinstance(setting, Mapping):
        return Reasoning(**setting)
    return Reasoning() if setting else None
