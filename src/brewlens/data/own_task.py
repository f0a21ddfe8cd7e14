"""The `Task` that a user's config entry describes."""

from collections.abc import Mapping, Sequence
from typing import Any

from brewlens.core.chat_setting import chat_of
from brewlens.core.errors import BrewlensError
from brewlens.core.reasoning import reasoning_of
from brewlens.core.task import ALIASES, Kind, Task
from brewlens.data.answer_sets import require_usable
from brewlens.data.examples import COLUMNS
from brewlens.data.spelling import plain

MAX_LEVELS = 50

# A dimension becomes a column beside these.
RESERVED = {
    *COLUMNS,
    ALIASES,
    *("answer_output", "counterfactual_answer", "counterfactual_messages"),
    *("group", "model", "task", "output", "correct", "outcome", "layer", "n_layers", "fold"),
    *("seen", "fpcl", "fjc", "delta_brew", "tail_confidence", "margin", "probs", "logits"),
}


def own_task(
    entry: Mapping[str, Any], dimensions: Mapping[str, Sequence[str | int]], kind: Kind = Kind.FIXED
) -> Task:
    """The task of an item of `datasets` or `generators`, with its defaults filled in."""
    name, answers = entry["name"], tuple(str(plain(answer)) for answer in entry["answers"])
    if kind.fixed:
        require_usable(answers, name)
    for dimension, levels in dimensions.items():
        if dimension in RESERVED or (dimension == "choices" and not kind.fixed):
            raise BrewlensError(
                f"{name}: brewlens uses the column name '{dimension}' itself. Rename the dimension"
                f"; in a data set, `columns: {{my_{dimension}: {dimension}}}` does that."
            )
        if len(levels) > MAX_LEVELS:
            raise BrewlensError(
                f"{name}: the dimension '{dimension}' has {len(levels):,} levels, and the limit is "
                f"{MAX_LEVELS}. Put its values in bins."
            )
    primary = entry["primary_dimension"] or next(iter(dimensions), None)
    if primary is not None and primary not in dimensions:
        raise BrewlensError(f"{name}: primary_dimension '{primary}' is not among its dimensions.")
    return Task(
        name=name,
        title=entry["title"] or name,
        answers=answers,
        answer_prefix=entry["answer_prefix"],
        dimensions={dimension: _one_type(levels) for dimension, levels in dimensions.items()},
        primary_dimension=primary,
        neutral_target=entry["neutral_target"],
        kind=kind,
        answer_suffix=entry.get("answer_suffix", ""),
        chat=chat_of(entry.get("chat")),
        separate_answers=entry.get("separate_answers", False),
        reasoning=reasoning_of(entry.get("reasoning")),
    )


def _one_type(levels: Sequence[str | int]) -> list[str | int]:
    levels = [plain(level) for level in levels]
    if all(isinstance(level, int) for level in levels):
        return list(levels)
    return [str(level) for level in levels]
