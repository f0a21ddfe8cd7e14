"""Warnings about data that can be read and scored, but probably not as its author meant."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from brewlens.core.chats import is_chat
from brewlens.core.task import Chat, Task
from brewlens.data.cells import Listed
from brewlens.data.literals import parse_list
from brewlens.data.rows import Row

_LETTER = re.compile("[A-Za-z]")

log = logging.getLogger(__name__)


def warn_of_unfair_answers(task: Task, examples: pl.DataFrame) -> None:
    """Warn of slips that no model refuses, and that make every number wrong."""
    written = task.continuations_of(examples)
    if pair := next(filter(None, map(_begun, dict.fromkeys(written))), None):
        log.warning(
            f"{task.name}: {pair[1]!r:.40} begins with {pair[0]!r:.40}, and cannot score higher if "
            "its tokens do too. Set `answer_suffix` to the text that follows an answer."
        )
    unclosed = (text for own in written for text in own if text[-1].isdigit())
    if task.kind.open and (number := next(unclosed, None)):
        log.warning(
            f"{task.name}: nothing ends the open answer {number!r:.40}, so a model that writes "
            f"{number + '0'!r:.40} may be counted right. Set `answer_suffix` to the text that "
            "follows an answer."
        )
    for row, own in zip(examples.iter_rows(named=True), written, strict=True):
        if joined := joined_answer(row, own, task.chat):
            log.warning(
                f"{task.name}: in prompt {row['id']} the answer is joined to the prompt, as in "
                f"{joined!r}. If a space belongs there, set `answer_prefix`."
            )
            return


def joined_answer(row: Mapping[str, Any], answers: Sequence[str], chat: Chat | None) -> str | None:
    """The text where the row's last word runs into its answers, as in "ofSpain", if it does."""
    ending = chat.reply if chat else row["prompt"]
    if isinstance(saved := row.get("messages"), str) and is_chat(saved):
        last = json.loads(saved)[-1]
        ending = last["content"] if last["role"] == "assistant" else (chat or Chat()).reply
    if answers and _LETTER.match(ending[-1:]) and all(text[0].isalnum() for text in answers):
        return str(ending[-20:] + answers[0][:20])
    return None


def warn_of_lists_as_text(rows: list[Row], names: Sequence[str], fix: str) -> None:
    """Warn where an answer in the columns `names` is a list that a file has turned into text."""
    for where, cells, _ in rows:
        for text in (cells[name] for name in names if name in cells):
            if not isinstance(text, Listed) and text.lstrip()[:1] == "[" and parse_list(text):
                log.warning(
                    f"{where}: {text!r:.60} looks like a list, and is read as one answer, brackets "
                    f"and all. {fix}"
                )
                return


def warn_of_foreign_questions(rows: list[Row]) -> None:
    """Warn where `question` is what a benchmark asks, and not the way in which its prompts end."""
    for where, cells, _ in rows:
        question, prompt = (cells.get(name, "").casefold() for name in ("question", "prompt"))
        if not question or is_chat(cells.get("messages", "")) or question.strip() not in prompt:
            continue
        if not prompt.rstrip().endswith(question.split()[-1]):
            log.warning(
                f"{where}: the column `question` becomes the CSD target, but "
                f"{cells['question']!r:.60} does not end as the prompt does, in "
                f"{cells['prompt'][-20:]!r}, so no answer would follow it. To use each prompt's "
                "last line, set `columns: {question: null}`; to keep the column, "
                "`columns: {question: question}`."
            )
            return


def _begun(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts of which one is the other's start, unless that is mid-word: "no" and "none"."""
    for first, second in pairwise(sorted(texts)):
        if second.startswith(first) and not second[len(first) - 1 : len(first) + 1].isalpha():
            return first, second
    return None
