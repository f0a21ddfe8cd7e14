"""Pairs of prompts as tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.sequences import shared_length
from brewlens.core.task import Chat
from brewlens.data.records import column_name
from brewlens.data.roles import LAST
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.patching.metrics import answer_sets
from brewlens.engine.scoring.tries import Trie, tries_of
from brewlens.engine.text.chats import warn_of_renderings
from brewlens.engine.text.positions import Locator
from brewlens.engine.text.task_texts import variant
from brewlens.engine.text.tokens import Tokens

#: A message shows this many tokens of each prompt.
_SHOWN = 24


@dataclass(frozen=True)
class Pair:
    prompt: list[int]
    counterfactual: list[int]
    #: A token, or a set of them. The two sets have none in common, and are empty if not given.
    answer: int | tuple[int, ...]
    counterfactual_answer: int | tuple[int, ...]
    #: Stands for the pair in messages.
    name: str = ""
    #: Each role's position in the prompt, and in the counterfactual.
    roles: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def answers(self) -> tuple[int, ...]:
        """The prompt's answer as a set of tokens, even if it is one."""
        return _as_set(self.answer)

    @property
    def counterfactual_answers(self) -> tuple[int, ...]:
        return _as_set(self.counterfactual_answer)

    @property
    def aligned(self) -> bool:
        return len(self.prompt) == len(self.counterfactual)

    @property
    def first_difference(self) -> int:
        """Before this position the two prompts have the same tokens, and so the same states."""
        return shared_length([self.prompt, self.counterfactual])


def encode_pairs(
    model: LoadedModel,
    rows: Sequence[Mapping[str, Any]],
    names: Sequence[str] | None = None,
    chat: Chat | None = None,
    separate_answers: bool = False,
    roles: Sequence[str] = (),
) -> list[Pair]:
    """Rows with `prompt`, `answer`, `counterfactual` and `counterfactual_answer`, as tokens.

    The answers are compared at the first token that tells them apart. The tokens before it, which
    they share, join both prompts. An answer may be a list of texts, a set, and then all of the
    pair's answers must end with that token. With `separate_answers`, each answer begins a token
    even where the tokenizer would join it to the prompt. `roles` are columns of the rows.
    """
    pairs, rendered, tokens = [], [], model.tokens
    prompt_ids: list[list[int]] = []
    described: list[str] = []
    for name, row in zip(names or map(str, range(len(rows))), rows, strict=True):
        sides = {
            "prompt": f"of pair {name}",
            "counterfactual": f"of pair {name} (its counterfactual)",
        }
        texts = [tokens.render(variant(row, side, chat), own) for side, own in sides.items()]
        given = (row.get(column) or [] for column in ("answer", "counterfactual_answer"))
        first, second = ([own] if isinstance(own, str) else list(own) for own in given)
        answers = [*first, *second]
        own, other = tries_of(
            tokens, texts, [answers] * 2, [*sides.values()], True, separate_answers
        )
        if own.paths != other.paths:
            raise BrewlensError(
                f"Pair {name}: the answers are different tokens after its two prompts. End both "
                "prompts in the same way."
            )
        telling = _telling_tokens(tokens, own, answers, name)
        sets = telling[: len(first)], telling[len(first) :]
        answer, other_answer = (ids[0] if len(ids) == 1 else ids for ids in sets)
        prompt, counterfactual = [*own.prompt, *own.fork], [*other.prompt, *own.fork]
        pairs.append(Pair(prompt, counterfactual, answer, other_answer, name))
        rendered += texts
        prompt_ids += [own.prompt, other.prompt]
        described += sides.values()
    warn_of_renderings(rendered)
    locator = Locator(tokens, rendered, prompt_ids, described)

    def positions(prompt: int, side: str) -> list[int]:
        backs = locator.of_roles(prompt, rows[prompt // 2], roles, side)
        # The tokens that the answers share come after any piece of text, and before `last` ends.
        whole = getattr(pairs[prompt // 2], side)
        ends = (whole if column_name(role) == LAST else prompt_ids[prompt] for role in roles)
        return [len(ids) - 1 - back for ids, back in zip(ends, backs, strict=True)]

    def with_roles(index: int, pair: Pair) -> Pair:
        both = positions(2 * index, "prompt"), positions(2 * index + 1, "counterfactual")
        return replace(pair, roles=dict(zip(roles, zip(*both, strict=True), strict=True)))

    return [with_roles(index, pair) for index, pair in enumerate(pairs)]


def _telling_tokens(tokens: Tokens, trie: Trie, answers: list[str], name: str) -> tuple[int, ...]:
    """Each answer's token at the first place where the answers differ."""
    if trie.fork in trie.paths:
        raise BrewlensError(
            f"Pair {name}: one of the answers {answers!r:.80} is how the other begins, so no "
            "token of it tells them apart. End both with what follows, such as a full stop."
        )
    for answer, path in zip(answers, trie.paths, strict=True):
        if len(answers) > 2 and len(path) > len(trie.fork) + 1:
            raise BrewlensError(
                f"Pair {name}: the answer {answer!r:.40} is several tokens for this model, "
                f"{list(map(tokens.text, path))!r:.80}, and a set holds single tokens. Leave it "
                "out, or give its first token."
            )
    return tuple(path[len(trie.fork)] for path in trie.paths)


def prompts_of(pairs: Sequence[Pair]) -> list[list[int]]:
    """Pair i's prompt is number 2i, and its counterfactual 2i + 1."""
    return [tokens for pair in pairs for tokens in (pair.prompt, pair.counterfactual)]


def answers_of(pairs: Sequence[Pair]) -> Ints:
    """The two sets of answers of each pair, as `answer_sets` gives them."""
    return answer_sets([(pair.answers, pair.counterfactual_answers) for pair in pairs])


def require_aligned(model: LoadedModel, pairs: Sequence[Pair]) -> None:
    """Refuse a pair whose prompts differ in length, since their positions do not correspond."""
    unequal = [pair for pair in pairs if not pair.aligned]
    if not unequal:
        return
    pair, others = unequal[0], len(unequal) - 1
    start = max(0, pair.first_difference - _SHOWN // 2)

    def shown(tokens: list[int]) -> str:
        texts = token_texts(model, tokens[start : start + _SHOWN])
        return "… " * (start > 0) + repr(texts) + " …" * (start + _SHOWN < len(tokens))

    raise BrewlensError(
        f"Cannot patch pair {pair.name} by position: its prompts have unequal lengths"
        f"{f', as in {others} more of the pairs' if others else ''}.\n"
        f"  prompt, {len(pair.prompt)} tokens: {shown(pair.prompt)}\n"
        f"  counterfactual, {len(pair.counterfactual)} tokens: {shown(pair.counterfactual)}\n"
        "Name the tokens to patch with `roles`, reword it so that both have as many tokens, or "
        "patch with positions 'last'."
    )


def token_texts(model: LoadedModel, tokens: Sequence[int]) -> list[str]:
    return list(map(model.tokens.text, tokens))


def _as_set(answer: int | tuple[int, ...]) -> tuple[int, ...]:
    return answer if isinstance(answer, tuple) else (answer,)
