"""States at several tokens of each prompt, and what the model answers once they are moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch

from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Chat
from brewlens.engine.edits import Arm, Place
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.batching import progress
from brewlens.engine.passes.plan import Plan
from brewlens.engine.passes.selection import finite
from brewlens.engine.scoring.tries import tries_of
from brewlens.engine.text.positions import Locator
from brewlens.engine.text.task_texts import variant
from brewlens.engine.text.tokens import Tokens

#: The states of all rows, roles and layers are held at once.
MAX_STATE_BYTES = 8 * 10**9


@dataclass(frozen=True)
class Located:
    """Prompts as the model reads them, with the token of each role."""

    names: list[str]
    texts: list[str]
    ids: list[list[int]]
    #: [n, roles]
    positions: Ints

    @classmethod
    def of(
        cls, tokens: Tokens, rows: pl.DataFrame, roles: Sequence[str], chat: Chat | None
    ) -> "Located":
        """Find the roles in `rows`, which are as `labelled_frame` gives them."""
        cells, names = rows.to_dicts(), [f"at {where}" for where in rows["where"]]
        texts = tokens.texts([variant(row, "prompt", chat) for row in cells], names)
        ids = tokens.encode(texts, names)
        locator = Locator(tokens, texts, ids, names)
        back = np.array([locator.of_roles(i, row, roles) for i, row in enumerate(cells)])
        return cls(names, texts, ids, np.array(list(map(len, ids)))[:, None] - 1 - back)

    def seen(self, role: int) -> list[tuple[int, ...]]:
        """Each prompt's tokens up to and with that role's."""
        both = zip(self.ids, self.positions[:, role].tolist(), strict=True)
        return [tuple(ids[: position + 1]) for ids, position in both]


@dataclass(frozen=True)
class Telling:
    """Answers as the first token at which they part."""

    #: The tokens with which all of the answers begin.
    shared: tuple[int, ...]
    tokens: list[int]
    #: Each answer's tokens, and the index of its own among `tokens`, which others may share.
    paths: dict[str, tuple[int, ...]]
    index: dict[str, int]

    @classmethod
    def of(cls, tokens: Tokens, located: Located, answers: list[str], separate: bool) -> "Telling":
        """Tell the distinct `answers` apart, as they are tokenised after the first prompt."""
        (trie,) = tries_of(tokens, located.texts[:1], [answers], located.names[:1], True, separate)
        depth = min(len(trie.fork), min(map(len, trie.paths)) - 1)
        telling, index = np.unique([path[depth] for path in trie.paths], return_inverse=True)
        paths = dict(zip(answers, trie.paths, strict=True))
        indices = dict(zip(answers, index.tolist(), strict=True))
        return cls(trie.fork[:depth], telling.tolist(), paths, indices)

    def require_same(
        self, tokens: Tokens, located: Located, row: int, answer: str, separate: bool
    ) -> None:
        """Refuse a prompt after which the answer is other tokens than after the first."""
        text, name = located.texts[row], located.names[row]
        (trie,) = tries_of(tokens, [text], [[answer]], [name], True, separate)
        if trie.paths != [self.paths[answer]]:
            raise BrewlensError(
                f"The answer {answer!r:.40} is other tokens after the prompt {name} than after "
                f"the one {located.names[0]}. End all prompts in the same way."
            )


def role_states(model: LoadedModel, located: Located, layers: Sequence[int]) -> Floats:
    """The outputs [n, roles, layers, d] of those blocks. The model must be in use."""
    (n, roles), ids = located.positions.shape, located.ids
    if (size := 4 * n * roles * len(layers) * model.width) > MAX_STATE_BYTES:
        raise BrewlensError(
            f"The states of {n:,} rows at {roles} roles and {len(layers)} layers take "
            f"{size / 1e9:.1f} GB, and the limit is {MAX_STATE_BYTES / 1e9:.0f}. Use fewer of any."
        )
    states = np.empty((n, roles, len(layers), model.width), np.float32)
    lengths = np.array(list(map(len, ids)))
    places: list[Place] = [(layer, "block") for layer in layers]

    def work(rows: Ints) -> None:
        # The fast engine computes the copies of a prompt once.
        back = (lengths[rows, None] - 1 - located.positions[rows]).ravel()
        found = model.engine.states_at([ids[row] for row in rows.repeat(roles)], back, places)
        stacked = torch.stack(found, dim=1).float().cpu().numpy()
        stacked = stacked.reshape(len(rows), roles, len(layers), -1)
        states[rows] = finite(stacked, model.dtype, "in its states")
        bar.update(len(rows))

    with progress("states", n, "prompt") as bar:
        model.batcher.each(
            lengths * roles, work, regime=lambda cost: model.structure.regime(cost // roles)
        )
    # Rounding differs between batches, which are formed by length. A probe would read it, and so
    # learn of text that its token has not seen. So equal beginnings get the very same state.
    for role in range(roles):
        first: dict[tuple[int, ...], int] = {}
        for row, seen in enumerate(located.seen(role)):
            states[row, role] = states[first.setdefault(seen, row), role]
    return states


def best_answers(
    model: LoadedModel, ids: list[list[int]], arms: Sequence[Sequence[Arm]], tokens: list[int]
) -> Ints:
    """For each arm of each prompt, which of `tokens` leads. The model must be in use.

    The edits' positions are indices from 0.
    """
    lengths = list(map(len, ids))

    def following(prompt: int, position: Any) -> int:
        return int(lengths[prompt] - 1 - position)

    plan = Plan.of_arms(arms, model.structure, lengths, following)
    best = np.empty(len(plan.prompt), np.int64)

    def work(prefix: Any, part: Plan, passes: Ints) -> None:
        logits = model.engine.lens(model.engine.final_states(prefix, part), tokens)
        best[passes] = finite(logits.cpu().numpy(), model.dtype).argmax(axis=1)

    model.each_pass(ids, plan, work)
    return best
