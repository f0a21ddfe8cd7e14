"""A prompt's choices as tokens, found in context."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brewlens.core.errors import BrewlensError
from brewlens.core.sequences import shared_length
from brewlens.core.task import Continuation
from brewlens.engine.passes.trees import Tail
from brewlens.engine.text.chats import Prompt, like
from brewlens.engine.text.tokens import Tokens, is_separate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trie:
    #: The prompt's tokens.
    prompt: list[int]
    #: For each choice, the tokens after them that spell it: its own, and then any alias's.
    spellings: list[list[Tail]]

    @cached_property
    def paths(self) -> list[Tail]:
        """Every spelling of every choice. Without aliases, that is one for each choice."""
        return [path for own in self.spellings for path in own]

    def choice_of(self, tail: Tail) -> int | None:
        """The index of the choice that these tokens spell, if they spell one."""
        return next((k for k, own in enumerate(self.spellings) if tail in own), None)

    @cached_property
    def children(self) -> dict[Tail, list[int]]:
        """The root, and every tail after which some choice goes on, with the tokens that follow."""
        following: dict[Tail, dict[int, None]] = {(): {}}
        for path in sorted(self.paths):
            for n, token in enumerate(path):
                following.setdefault(path[:n], {})[token] = None
        return {tail: list(tokens) for tail, tokens in following.items()}

    @property
    def fork(self) -> Tail:
        """The tokens with which all choices begin, if there are two or more."""
        return self.paths[0][: shared_length(self.paths)] if len(self.paths) > 1 else ()


def tries_of(
    tokens: Tokens,
    prompts: Sequence[Prompt],
    choices: Sequence[Sequence[str]],
    names: Sequence[str] | None = None,
    whole_prompts: bool = True,
    separate: bool = False,
) -> list[Trie]:
    """A choice's tokens are those that appending it to the prompt adds.

    A token can span the join. Unless `whole_prompts` forbids it, the prompt then ends before that
    token, for all of the row's choices, so that they stay comparable. It also forbids an empty
    prompt, whose choices are whole texts. With `separate`, no token spans the join.
    """
    texts = tokens.texts(prompts, names)
    if isinstance(choices, str) or len(choices) != len(texts):
        raise BrewlensError(
            f"Got {len(choices)} lists of choices for {len(texts)} prompts. Pass a list for each."
        )
    tries, shifted = [], []
    for name, text, own in zip(names or map(str, range(len(texts))), texts, choices, strict=True):
        _require_choices(own, name)
        spelt = [_spellings(choice, separate) for choice in own]
        prompt, wholes = _encoded(
            tokens, text, [x for each in spelt for x in each], name, whole_prompts
        )
        kept = shared_length([prompt, *wholes.values()])
        if kept < len(prompt):
            joined = next(choice for choice, ids in wholes.items() if ids[: len(prompt)] != prompt)
            reason = (
                f"In prompt {name}, the answer {joined!r:.40} and the prompt's end {text[-20:]!r} "
                "share a token."
            )
            if whole_prompts or not kept:
                raise BrewlensError(
                    f"{reason} End the prompt before that token: a space before the answer usually "
                    "belongs to the answer (in a task, to `answer_prefix`). Or set "
                    "`separate_answers`, so that each answer begins a token of its own."
                )
            if any(shared_length([prompt, ids]) > kept for ids in wholes.values()):
                shifted.append(reason)
        paths = [_shortest([tuple(wholes[x][kept:]) for x in each]) for each in spelt]
        trie = Trie(prompt[:kept], paths)
        if len({(), *trie.paths}) <= len(trie.paths):
            raise BrewlensError(
                f"In prompt {name}, some of the choices {list(own)!r:.200} are the same tokens for "
                "this model, or none. Use choices that its tokenizer tells apart."
            )
        tries.append(trie)
    if shifted:
        log.warning(
            f"{shifted[0]} So that the choices stay comparable, all of that prompt's scores "
            "include the prompt's end, and differ from those without this answer. To score each on "
            "its own, set `separate_answers=True`."
        )
    return tries


def _spellings(choice: str, separate: bool) -> list[str]:
    aliases = choice.aliases if isinstance(choice, Continuation) else ()
    return [Continuation(text, separate or is_separate(choice)) for text in (choice, *aliases)]


def _encoded(
    tokens: Tokens, text: str, answers: Sequence[str], name: str, whole_prompts: bool
) -> tuple[list[int], dict[str, list[int]]]:
    """The tokens of a prompt, and those of the prompt followed by each answer."""
    names = [f"{name}, with its choice {answer!r:.40}," for answer in answers]
    joined = [like(text, text + answer) for answer in answers]
    if text or whole_prompts or not answers:
        prompt, *wholes = tokens.encode([text, *joined], [name, *names])
    else:  # The answers are whole texts.
        prompt = tokens.beginning(name)
        wholes = [ids if tokens.bos else prompt + ids for ids in tokens.encode(joined, names)]
    for answer, ids, own in zip(answers, wholes, names, strict=True):
        if is_separate(answer) and ids[: len(prompt)] != prompt:
            ids[:] = prompt + tokens.apart(answer)
            tokens.require_readable(ids, own)
    return prompt, dict(zip(answers, wholes, strict=True))


def _shortest(paths: list[Tail]) -> list[Tail]:
    """The spellings of one choice, less those that only go on after another of them is complete."""
    distinct = dict.fromkeys(paths)
    return [path for path in distinct if not any(path[:n] in distinct for n in range(len(path)))]


def require_same_paths(
    tokens: Tokens,
    tries: Sequence[Trie],
    targets: Sequence[Prompt],
    choices: Sequence[Sequence[str]],
    names: Sequence[str] | None = None,
) -> list[list[int]]:
    """The tokens of each CSD target, after which the choices must be what they are in `tries`."""
    names = names or list(map(str, range(len(tries))))
    again = tries_of(tokens, targets, choices, [f"{name} (its CSD target)" for name in names])
    for name, own, other in zip(names, tries, again, strict=True):
        if own.paths != other.paths:
            raise BrewlensError(
                f"In prompt {name}, the answers are other tokens after the CSD target than after "
                "the prompt. Make the target end as the prompt does."
            )
    return [trie.prompt for trie in again]


def _require_choices(own: Any, name: str) -> None:
    listed = isinstance(own, Sequence | np.ndarray) and not isinstance(own, str)
    if not listed or not all(isinstance(choice, str) for choice in own):
        raise BrewlensError(
            f"The choices of prompt {name} are {own!r:.60}. Give a list of texts, such as "
            "[' yes', ' no']."
        )
    seen = set()
    for choice in own:
        if not choice:
            raise BrewlensError(f"Prompt {name} has an empty choice. Give it text, or remove it.")
        if choice in seen:
            raise BrewlensError(f"Prompt {name} repeats the choice {choice!r:.40}. List it once.")
        seen.add(choice)
