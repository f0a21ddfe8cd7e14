"""The arguments of `brewlens.trace`, as a task with one example."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from brewlens.core.chat_setting import ChatSetting, chat_of
from brewlens.core.errors import BrewlensError
from brewlens.core.task import ALIASES, Kind, Task
from brewlens.data.answer_sets import Answers, is_open
from brewlens.data.cells import cell_text
from brewlens.data.choices import ALIASES_TYPE, checked_choices
from brewlens.data.examples import last_line
from brewlens.data.messages import read_chats
from brewlens.data.rows import Row
from brewlens.engine.text.chats import Prompt
from brewlens.engine.text.task_texts import prompts_of, single_tokens, targets_of
from brewlens.engine.text.tokens import Tokens
from brewlens.studies.finished_run import FinishedRun

_WHERE = "The prompt to trace"


def example_to_trace(
    tokens: Tokens,
    run: FinishedRun | None,
    prompt: Prompt,
    question: str | None,
    answer: str | None,
    answers: Answers,
    chat: ChatSetting,
    spelling: Mapping[str, Any],
) -> tuple[Task, pl.DataFrame]:
    """The task and its one row. `spelling` has fields of `Task`, each None if it was not given."""
    cells = _texts(prompt)
    stored = run.sample(cells["prompt"]) if run else {}
    if question is not None:
        cells["question"] = question
    elif run:
        cells["question"] = run.target or stored.get("question", cells["question"])
    row = pl.DataFrame([cells | {"id": "to trace", "answer": answer}])

    task = _task(run, answers, chat, spelling)
    if answers is None and not run:  # The digits, wherever they can be meant.
        texts = [*prompts_of(tokens, task, row), *targets_of(tokens, task, row)]
        if answer not in (None, *task.answers) or not single_tokens(tokens, task, texts):
            task = replace(task, kind=Kind.OPEN, answers=())
    if task.fixed:
        choices = list(task.answers)
    else:
        choices = _choices(task, answer, answers, stored.get("choices", []))
    if answer not in (None, *choices):
        raise BrewlensError(f"The answer {answer!r} is not in the answer set {choices}.")
    row = row.with_columns(pl.Series("choices", [choices], pl.List(pl.String)))
    if ALIASES in stored and choices == stored["choices"]:
        row = row.with_columns(pl.Series(ALIASES, [stored[ALIASES]], ALIASES_TYPE))
    return (task if task.fixed else replace(task, most_choices=len(choices))), row


def _texts(prompt: Prompt) -> dict[str, Any]:
    if isinstance(prompt, str):
        return {"prompt": prompt, "question": last_line(prompt)}
    row = Row(_WHERE, {"messages": cell_text(prompt, "prompt", _WHERE)}, "")
    read_chats([row])
    return row.cells


def _task(
    run: FinishedRun | None, answers: Answers, chat: ChatSetting, spelling: Mapping[str, Any]
) -> Task:
    task = known = run.task if run else Task("trace", "Trace")
    if is_open(answers):
        task = replace(task, kind=Kind.OPEN, answers=())
    elif answers is not None and not task.kind.picks_choice:
        task = replace(task, kind=Kind.FIXED, answers=tuple(_listed(answers)))
    task = replace(task, **{name: value for name, value in spelling.items() if value is not None})
    if chat is not None:
        task = replace(task, chat=chat_of(chat))
    if run and task != known:
        asked = list(known.continuations) or f"{known.kind} answers"
        raise BrewlensError(
            f"The probes in {run.folder} predict {asked}, {'in' if known.chat else 'without'} "
            "a chat. Leave the answer set out, and the other settings that the run has, or use "
            "other probes."
        )
    return task


def _choices(task: Task, answer: str | None, answers: Answers, stored: list[str]) -> list[str]:
    """The row's choices, where the task has no fixed ones. `stored` are a run's for this prompt."""
    if task.kind.open:
        if answer is not None and not answer.strip():
            raise BrewlensError("The answer is empty. Give its text, or leave it out.")
        return stored if answer is None or answer in stored else [answer]
    if answers is None and not stored:
        raise BrewlensError(
            "Each example of this run has its own choices, and this prompt is none of them. "
            "Give its choices as `answers`."
        )
    return stored if answers is None else _listed(answers)


def _listed(answers: Sequence[str | int]) -> list[str]:
    texts = list(map(str, answers))
    if len(set(texts)) < max(2, len(texts)):
        raise BrewlensError(f"Give two or more different answers, not {texts}.")
    return checked_choices(texts, _WHERE)
