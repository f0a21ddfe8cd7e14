"""A task's rows as the text that one model sees: prompts, CSD targets and counterfactuals."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from brewlens.core.chats import MESSAGES, Messages, is_chat
from brewlens.core.errors import BrewlensError
from brewlens.core.reasoning import WRITTEN
from brewlens.core.task import Chat, Task
from brewlens.data.examples import last_line
from brewlens.engine.scoring.tries import require_same_paths, tries_of
from brewlens.engine.text.chats import (
    Conversation,
    Message,
    Prompt,
    is_conversation,
    warn_of_renderings,
)
from brewlens.engine.text.thoughts import require_room, with_cue
from brewlens.engine.text.tokens import Tokens

#: Tokens are lists of Python numbers, so a check holds those of so many rows at a time.
_CHECKED = 512


def in_chat(text: str, messages: Sequence[Message] | None, chat: Chat | None) -> Prompt:
    """A row's `messages` or its text, with any system prompt or reply of `chat` that it lacks."""
    if messages is None and chat is None:
        return text
    turns = list(messages or [{"role": "user", "content": text}])
    if chat and chat.system is not None and turns[0]["role"] != "system":
        turns.insert(0, {"role": "system", "content": chat.system})
    if chat and chat.reply and turns[-1]["role"] != "assistant":
        turns.append({"role": "assistant", "content": chat.reply})
    return Conversation(turns, chat) if chat else turns


def each_in_chat(prompts: Sequence[Prompt], chat: Chat | None) -> Sequence[Prompt]:
    """Texts or lists of messages under a `chat` setting. What is neither is left to be refused."""
    if chat is None or isinstance(prompts, str):
        return prompts

    def one(prompt: Prompt) -> Prompt:
        if isinstance(prompt, str):
            return in_chat(prompt, None, chat)
        return in_chat("", prompt, chat) if is_conversation(prompt) else prompt

    return list(map(one, prompts))


def variant(row: Mapping[str, Any], column: str, chat: Chat | None) -> Prompt:
    """The row's prompt or a counterfactual, which as text replaces the user's last message."""
    text, turns = row[column], _messages(row.get("messages"))
    if own := _messages(row.get(MESSAGES.get(column, ""))):
        turns = own
    elif turns:
        [turn for turn in turns if turn["role"] == "user"][-1]["content"] = text
    return in_chat(text, turns, chat)


def prompts_of(tokens: Tokens, task: Task, rows: pl.DataFrame, column: str = "prompt") -> list[str]:
    """What the model reads for each row's `column`. Frames would lose that a text is rendered.

    In a task with `reasoning`, that goes on with what the model wrote and with the cue.
    """
    prompts = rendered_prompts(tokens, task, rows, column)
    if task.reasoning is None:
        return prompts
    if WRITTEN not in rows or column != "prompt":
        raise BrewlensError(
            f"In {task.name} the answers are read after the model's own reasoning, and this prompt "
            "has none. Look at the run's samples in its explorer, or use `brewlens.trace_steps`."
        )
    both = zip(prompts, rows[WRITTEN], strict=True)
    return [with_cue(tokens.tokenizer, prompt, own, task.reasoning.cue) for prompt, own in both]


def rendered_prompts(
    tokens: Tokens, task: Task, rows: pl.DataFrame, column: str = "prompt"
) -> list[str]:
    """Each row's `column` in the model's template, before any reasoning."""
    wanted = rows.select("id", column, *(name for name in MESSAGES.values() if name in rows))
    return [
        tokens.render(variant(row, column, task.chat), row["id"])
        for row in wanted.iter_rows(named=True)
    ]


def targets_of(
    tokens: Tokens, task: Task, examples: pl.DataFrame, target: str | None = None
) -> list[str]:
    """Each example's question, or `target`, in the same template as its prompt.

    The rest of a chat may state the problem. So of a row's own messages there remain only a system
    prompt that all of `examples` share, and the last line of a started reply. In a task with
    `reasoning`, the cue follows at once.
    """
    stored = examples["messages"] if "messages" in examples else [None] * examples.height
    chats = list(map(_messages, stored))
    firsts = [turns[0] for turns in chats if turns]
    shared = all(first["role"] == "system" and first == firsts[0] for first in firsts)
    texts = []
    for name, question, turns in zip(examples["id"], examples["question"], chats, strict=True):
        text, kept = question if target is None else target, None
        if turns:
            kept = [*turns[:shared], {"role": "user", "content": text}]
            if turns[-1]["role"] == "assistant":
                kept.append({"role": "assistant", "content": last_line(turns[-1]["content"])})
        texts.append(tokens.render(in_chat(text, kept, task.chat), f"{name} (its CSD target)"))
    if task.reasoning:
        return [with_cue(tokens.tokenizer, text, "", task.reasoning.cue) for text in texts]
    return texts


def single_tokens(tokens: Tokens, task: Task, prompts: Sequence[str]) -> bool:
    """Whether the task has one set of answers, each of them one token for this model."""
    return task.fixed and tokens.are_single(prompts, task.continuations)


def check_texts(
    tokens: Tokens,
    task: Task,
    rows: pl.DataFrame,
    prompts: Sequence[str],
    targets: Sequence[str] | None,
    single: bool,
) -> None:
    """Refuse bad prompts, targets and answers now, not after hours."""
    ids = rows["id"].to_list()
    if not single:
        choices = task.continuations_of(rows)
        for start in range(0, len(ids), _CHECKED):
            some = slice(start, start + _CHECKED)
            tries = tries_of(tokens, prompts[some], choices[some], ids[some])
            if targets is not None:
                require_same_paths(tokens, tries, targets[some], choices[some], ids[some])
        return
    tokens.encode(prompts, ids)
    expected = tokens.answer_ids(prompts, task.continuations)
    if targets is not None:
        tokens.encode(targets, [f"{name} (its CSD target)" for name in ids])
        if tokens.answer_ids(targets, task.continuations) != expected:
            raise BrewlensError(
                f"In {task.name}, the answers are other tokens after the CSD target than after the "
                "prompt. Make the target end as the prompts do."
            )


def check_task(tokens: Tokens, task: Task, examples: pl.DataFrame, target: str | None) -> None:
    """Refuse all that the capture and decode stages would in the texts. It needs no weights."""
    if task.reasoning:
        names = examples["id"].to_list()
        require_room(tokens, rendered_prompts(tokens, task, examples), names, task.reasoning)
        examples = examples.with_columns(pl.lit("").alias(WRITTEN))
    prompts = prompts_of(tokens, task, examples)
    warn_of_renderings(prompts)
    single = single_tokens(tokens, task, prompts)
    check_texts(tokens, task, examples, prompts, targets_of(tokens, task, examples, target), single)


def _messages(stored: Any) -> Messages | None:
    """The chat in a cell, if it has one. A task without chats may have a dimension so named."""
    return json.loads(stored) if isinstance(stored, str) and is_chat(stored) else None
