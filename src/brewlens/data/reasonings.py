"""Users' examples that may bring a reasoning each."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from brewlens.core.errors import BrewlensError
from brewlens.data.answer_sets import Answers, answer_set, require_usable
from brewlens.data.cells import Listed
from brewlens.data.choices import read_choices
from brewlens.data.messages import read_chats
from brewlens.data.rows import Row, Source, read_rows, require, separate_ids, source_name

#: A step begins with the white space before it, so that a cut never ends in any.
_BOUNDARIES = {
    "lines": re.compile(r"(?<=\S)(?=[^\S\n]*\n)"),
    # The full stop of a list's "1." ends no sentence.
    "sentences": re.compile(
        r"(?<=\S)(?=[^\S\n]*\n)|(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.)(?=\s)|(?<=[。！？])", re.MULTILINE
    ),
}


@dataclass(frozen=True)
class Reasoned:
    id: str
    prompt: str
    #: The prompt's messages as JSON, if it is a chat.
    messages: str | None
    answer: str
    choices: tuple[str, ...]
    group: str | None
    #: The steps of its reasoning, or None if the model is to write them.
    steps: list[str] | None


def read_reasoned(
    source: Source, answers: Answers, columns: Mapping[str, str | None] | None, by: str
) -> list[Reasoned]:
    """Read as `read_examples` does, but a prompt may recur with another reasoning and answer.

    A `reasoning` that is one text, and no list, is cut `by` lines or sentences.
    """
    rows = read_rows(source, columns)
    has_chats = read_chats(rows)
    require(rows, ["prompt", "answer"])
    for number, (where, cells, _) in enumerate(rows, start=1):
        cells |= {"id": cells.get("id", str(number)).strip(), "residual": False}
        if isinstance(cells["answer"], Listed):
            raise BrewlensError(f"{where}: `answer` is a list. Give the one right answer.")
    separate_ids(rows)
    allowed = answer_set(rows, answers, True, "choices" in (columns or {}))
    if allowed.kind.open:
        raise BrewlensError(
            "Steps are read among a set of answers, so these cannot be open. List the `answers`, "
            "or give each row its `choices`."
        )
    if allowed.kind.fixed:
        require_usable(list(allowed.fixed), source_name(source))
    for row in rows:
        row.cells["choices"] = list(allowed.fixed) or read_choices(row)
    return [
        Reasoned(
            row.cells["id"],
            row.cells["prompt"],
            row.cells.get("messages") if has_chats else None,
            allowed.spelt(row, "answer"),
            tuple(row.cells["choices"]),
            row.cells.get("group"),
            _steps(row, by),
        )
        for row in rows
    ]


def split_steps(text: str, by: str) -> list[str]:
    """Lines or sentences that, joined, give the text up to any white space at its end."""
    if by not in _BOUNDARIES:
        raise BrewlensError(f"Cannot cut a reasoning by {by!r}. Use 'lines' or 'sentences'.")
    return [step for step in _BOUNDARIES[by].split(text.rstrip()) if step]


def _steps(row: Row, by: str) -> list[str] | None:
    """The steps in a row's `reasoning`, if it has one. A list has become JSON by now."""
    if (text := row.cells.get("reasoning")) is None:
        return None
    try:
        steps = json.loads(text) if text.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        steps = None
    if steps is None:
        if text.lstrip().startswith(("['", '["')) and text.rstrip().endswith("]"):
            raise BrewlensError(
                f"{row.where}: `reasoning` looks like a list, and is no valid JSON: {text!r:.60}. "
                'Write it as ["First step.", " Second step."], or as plain text.'
            )
        return split_steps(text, by)
    if not all(isinstance(step, str) for step in steps):
        raise BrewlensError(
            f"{row.where}: `reasoning` is {text:.60}. Give a list of texts, or one text."
        )
    return list(steps)
