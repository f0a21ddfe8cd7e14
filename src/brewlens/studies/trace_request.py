"""The arguments of `brewlens.trace`, as a task with one example."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.task import ALIASES, Kind, Task
from brewlens.data.answer_sets import is_open
from brewlens.data.cells import cell_text
from brewlens.data.choices import ALIASES_TYPE, checked_choices
from brewlens.data.examples import last_line
from brewlens.data.messages import read_chats
from brewlens.data.own_task import chat_of
from brewlens.data.rows import Row
from brewlens.engine.text.chats import Prompt
from brewlens.engine.text.task_texts import prompts_of, single_tokens, targets_of
from brewlens.engine.text.tokens import Tokens
from brewlens.studies.finished_run import FinishedRun

_WHERE = "The prompt to trace"


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    answer: str | None
    answers: Sequence[str | int] | str | None
    answer_prefix: str | None
    answer_suffix: str | None
    separate_answers: bool | None
    chat: bool | Mapping[str, Any] | None
    question: str | None

    def example(self, tokens: Tokens, run: FinishedRun | None) -> tuple[Task, pl.DataFrame]:
        cells = self._texts()
        stored = run.sample(cells["prompt"]) if run else {}
        if self.question is not None:
            cells["question"] = self.question
        elif run:
            cells["question"] = run.target or stored.get("question", cells["question"])
        row = pl.DataFrame([cells | {"id": "to trace", "answer": self.answer}])

        task = self._task(run)
        if self.answers is None and not run:  # The digits, wherever they can be meant.
            texts = [*prompts_of(tokens, task, row), *targets_of(tokens, task, row)]
            if self.answer not in (None, *task.answers) or not single_tokens(tokens, task, texts):
                task = replace(task, kind=Kind.OPEN, answers=())
        choices = list(task.answers) if task.fixed else self._choices(task, stored)
        if self.answer not in (None, *choices):
            raise BrewlensError(f"The answer {self.answer!r} is not in the answer set {choices}.")
        row = row.with_columns(pl.Series("choices", [choices], pl.List(pl.String)))
        if ALIASES in stored and choices == stored["choices"]:
            row = row.with_columns(pl.Series(ALIASES, [stored[ALIASES]], ALIASES_TYPE))
        return (task if task.fixed else replace(task, most_choices=len(choices))), row

    def _texts(self) -> dict[str, Any]:
        if isinstance(self.prompt, str):
            return {"prompt": self.prompt, "question": last_line(self.prompt)}
        row = Row(_WHERE, {"messages": cell_text(self.prompt, "prompt", _WHERE)}, "")
        read_chats([row])
        return row.cells

    def _task(self, run: FinishedRun | None) -> Task:
        task = known = run.task if run else Task("trace", "Trace")
        if is_open(self.answers):
            task = replace(task, kind=Kind.OPEN, answers=())
        elif self.answers is not None and not task.kind.picks_choice:
            task = replace(task, kind=Kind.FIXED, answers=tuple(self._listed()))
        for name in ("answer_prefix", "answer_suffix", "separate_answers"):
            if (value := getattr(self, name)) is not None:
                task = replace(task, **{name: value})
        if self.chat is not None:
            task = replace(task, chat=chat_of(self.chat))
        if run and task != known:
            asked = list(known.continuations) or f"{known.kind} answers"
            raise BrewlensError(
                f"The probes in {run.folder} predict {asked}, {'in' if known.chat else 'without'} "
                "a chat. Leave the answer set out, and the other settings that the run has, or use "
                "other probes."
            )
        return task

    def _choices(self, task: Task, stored: Mapping[str, Any]) -> list[str]:
        own: list[str] = stored.get("choices", [])
        if task.kind.open:
            if self.answer is not None and not self.answer.strip():
                raise BrewlensError("The answer is empty. Give its text, or leave it out.")
            return own if self.answer is None or self.answer in own else [self.answer]
        if self.answers is None and not own:
            raise BrewlensError(
                "Each example of this run has its own choices, and this prompt is none of them. "
                "Give its choices as `answers`."
            )
        return own if self.answers is None else self._listed()

    def _listed(self) -> list[str]:
        assert self.answers is not None
        texts = list(map(str, self.answers))
        if len(set(texts)) < max(2, len(texts)):
            raise BrewlensError(f"Give two or more different answers, not {texts}.")
        return checked_choices(texts, _WHERE)
