"""Answers of several tokens: each token is read from the state that precedes it.

A row's choices form a trie. Each of its inner nodes is one state, that of the prompt followed by
the earlier tokens, and the prompt is computed once for all of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.edits import Position
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.batching import progress
from brewlens.engine.passes.plan import Plan
from brewlens.engine.passes.trees import Tail, Tree
from brewlens.engine.scoring.reading import Node, Query, Reading, greedy, read_nodes
from brewlens.engine.scoring.tries import Trie, require_same_paths, tries_of
from brewlens.engine.text.chats import Prompt
from brewlens.engine.text.positions import Locator

#: A larger trie is split, since a tree's attention grows with the square of its nodes.
_TREE_NODES = 256
#: A node: its row, and the tokens after that row's prompt.
_Key = tuple[int, Tail]
#: Changes states [nodes, L, d] before the final norm and the head read them.
Translate = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Lensed:
    #: [n, L, d]: the states from which the choices' first tokens are read.
    hidden: Floats
    reading: Reading
    #: What greedy decoding spells: the index of a choice, or else the tokens up to leaving them.
    spelled: list[int | Tail]


def score(
    model: LoadedModel,
    prompts: Sequence[Prompt],
    choices: Sequence[Sequence[str]],
    separate_answers: bool = False,
) -> list[Floats]:
    """For each prompt, the summed log-probability of each of its choices. See `Model.score`."""
    tries = tries_of(model.tokens, prompts, choices, None, False, separate_answers)
    for row, trie in enumerate(tries):
        if not trie.paths:
            raise BrewlensError(f"Prompt {row} has no choices. Give it one or more.")
    with model.in_use():
        nodes = _read(model, "score", tries, lambda _, states: states[:, -1:])
    found = Reading.of(tries, nodes).log_probs[:, 0]
    return [own[: len(trie.paths)] for own, trie in zip(found, tries, strict=True)]


def lens_reading(
    model: LoadedModel,
    prompts: Sequence[Prompt],
    choices: Sequence[Sequence[str]],
    *,
    names: Sequence[str] | None = None,
    position: Position | Sequence[Position] = -1,
    top: int = 0,
    ranked: Sequence[int] | Ints | None = None,
    translate: Translate | None = None,
) -> Lensed:
    """The logit lens on each prompt's choices, of which it may have none.

    A prompt is cut after `position`. `top` is how many tokens to name, and `ranked` says, for each
    prompt, which choice's first token to rank.
    """
    with model.in_use():
        tries = _cut(model, prompts, tries_of(model.tokens, prompts, choices, names), position)
        hidden = np.empty((len(tries), model.n_layers, model.width), np.float32)

        def through(keys: list[_Key], states: Tensor) -> Tensor:
            roots = [i for i, (_, tail) in enumerate(keys) if not tail]
            hidden[[keys[i][0] for i in roots]] = states[roots].float().cpu().numpy()
            return translate(states.float()) if translate else states

        nodes = _read(model, "capture", tries, through, top, ranked)
    spelled: list[int | Tail] = []
    for trie, own in zip(tries, nodes, strict=True):
        tail = greedy(own, trie.paths)
        spelled.append(tail if (choice := trie.choice_of(tail)) is None else choice)
    return Lensed(hidden, Reading.of(tries, nodes), spelled)


def csd_reading(
    model: LoadedModel,
    prompts: Sequence[Prompt],
    choices: Sequence[Sequence[str]],
    targets: Sequence[Prompt],
    *,
    names: Sequence[str] | None = None,
    position: Position | Sequence[Position] = -1,
    top: int = 0,
    ranked: Sequence[int] | Ints | None = None,
) -> tuple[Reading, Reading]:
    """CSD before the subtraction, and the unpatched targets as a single layer.

    A node's state is decoded in its row's target, followed by the same earlier tokens.
    """
    n_layers, width = model.n_layers, model.width
    with model.in_use():
        tries = tries_of(model.tokens, prompts, choices, names)
        target_ids = require_same_paths(model.tokens, tries, targets, choices, names)
        tries = _cut(model, prompts, tries, position)

        def through(keys: list[_Key], states: Tensor) -> Tensor:
            contexts = [(*target_ids[row], *tail) for row, tail in keys]
            index = {context: i for i, context in enumerate(dict.fromkeys(contexts))}
            which = np.array([index[context] for context in contexts])
            plan = Plan.of_patches(
                np.concatenate([which.repeat(n_layers), which]),
                np.tile(np.arange(n_layers), len(keys)),
                states.flatten(0, 1).float().cpu().numpy(),
            )
            final = torch.empty(len(plan.prompt), width, device=states.device)

            def work(prefix: Any, part: Plan, passes: Ints) -> None:
                final[passes] = model.engine.final_states(prefix, part).to(final)

            model.each_pass(list(map(list, index)), plan, work)
            patched, clean = final.split([len(keys) * n_layers, len(keys)])
            return torch.cat([patched.view(states.shape), clean[:, None]], dim=1)

        both = Reading.of(tries, _read(model, "CSD", tries, through, top, ranked))
    return both.layers(slice(n_layers)), both.layers(slice(n_layers, None))


def _cut(
    model: LoadedModel,
    prompts: Sequence[Prompt],
    tries: list[Trie],
    position: Position | Sequence[Position],
) -> list[Trie]:
    ids = [trie.prompt for trie in tries]
    back = Locator(model.tokens, model.tokens.texts(prompts), ids).each(position)
    kept = (own[: len(own) - n] for own, n in zip(ids, back, strict=True))
    return [Trie(own, trie.spellings) for own, trie in zip(kept, tries, strict=True)]


def _read(
    model: LoadedModel,
    label: str,
    tries: list[Trie],
    through: Callable[[list[_Key], Tensor], Tensor],
    top: int = 0,
    ranked: Sequence[int] | Ints | None = None,
) -> list[dict[Tail, Node]]:
    """Each row's nodes. `through` turns a batch's states into those that the head reads."""
    found: list[dict[Tail, Node]] = [{} for _ in tries]

    def query(row: int, tail: Tail) -> Query:
        trie = tries[row]
        if tail:
            return Query(trie.children[tail])
        # A residual example's answer is none of its choices.
        chosen = [] if ranked is None else trie.spellings[ranked[row] :][:1]
        return Query(trie.children[tail], top, [path[0] for own in chosen for path in own])

    def work(batch: Ints) -> None:
        own = [trees[i] for i in batch]
        keys = [(row, tail) for _, row, tree in own for tail in tree.tails]
        states = through(keys, model.engine.branch([tree for _, _, tree in own]))
        nodes = read_nodes(model, states, [query(*key) for key in keys])
        for (row, tail), node in zip(keys, nodes, strict=True):
            found[row][tail] = node
        bar.update(len(keys))

    trees = list(_trees(model, tries))
    costs = np.array([len(tree.prompt) + len(tree.twigs()) for _, _, tree in trees])
    with progress(label, sum(len(trie.children) for trie in tries), "state") as bar:
        model.batcher.each(costs, work, groups=np.array([regime for regime, _, _ in trees]))
    return found


def _trees(model: LoadedModel, tries: list[Trie]) -> Iterator[tuple[int, int, Tree]]:
    """The parts of each trie that can share a pass, each with its regime and its row."""
    size = min(_TREE_NODES, model.batcher.tokens)
    for row, trie in enumerate(tries):
        by_regime: dict[int, list[Tail]] = {}
        for tail in trie.children:
            regime = model.structure.regime(len(trie.prompt) + len(tail))
            by_regime.setdefault(regime, []).append(tail)
        for regime, tails in by_regime.items():
            for start in range(0, len(tails), size):
                yield regime, row, Tree(trie.prompt, tails[start : start + size])
