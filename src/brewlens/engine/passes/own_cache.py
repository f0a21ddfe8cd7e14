"""Trees in any decoder: the prompts once, then their tails on copies of the model's own cache."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.edits import Site
from brewlens.engine.passes.trees import Tree


def standard_cache(output: Mapping[str, Any]) -> dict[str, Cache]:
    """A pass's cache, by argument name. A model's own subclass may not reorder all it holds."""
    return {name: cache for name, cache in output.items() if type(cache) is DynamicCache}


def resumable_cache(output: Mapping[str, Any]) -> dict[str, Cache]:
    """Such a cache if it has only keys and values. A recurrent one may not take several tokens."""
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    return {
        name: cache
        for name, cache in standard_cache(output).items()
        if all(type(layer) in plain for layer in cache.layers)
    }


def branch_states(structure: Structure, trees: Sequence[Tree]) -> Tensor:
    """Block outputs [tails, L, d]. Prompts of one length run together, so none needs padding."""
    found: dict[int, Tensor] = {}
    for length in {len(tree.prompt) for tree in trees}:
        rows = [row for row, tree in enumerate(trees) if len(tree.prompt) == length]
        states = _equally_long(structure, [trees[row] for row in rows])
        found.update(zip(rows, states.split([len(trees[row].tails) for row in rows]), strict=True))
    return torch.cat([found[row] for row in range(len(trees))])


def _equally_long(structure: Structure, trees: list[Tree]) -> Tensor:
    # A tail that another one extends is read on the way.
    sequences: list[list[int]] = []
    owners, reads = [], []
    for owner, tree in enumerate(trees):
        carrier: dict[tuple[int, ...], int] = {}
        for tail in sorted(tree.tails, key=len, reverse=True):
            if tail not in carrier:
                carrier |= {tail[:n]: len(sequences) for n in range(len(tail) + 1)}
                sequences.append([*tree.prompt, *tail])
                owners.append(owner)
        reads += [(carrier[tail], len(tree.prompt) - 1 + len(tail)) for tail in tree.tails]
    longest, shared = max(map(len, sequences)), len(trees[0].prompt) - 1
    # Padding comes last, where no token that is read sees it.
    padded = [[*own, *own[-1:] * (longest - len(own))] for own in sequences]
    ids, cache = torch.tensor(padded, device=structure.device), {}
    alike = structure.regime(shared) == structure.regime(longest)
    if shared and alike and len(sequences) > len(trees):
        prompts = torch.tensor([tree.prompt[:shared] for tree in trees], device=structure.device)
        cache = resumable_cache(structure.forward(prompts, use_cache=True))
        for own in cache.values():
            own.reorder_cache(torch.tensor(owners))
    start = shared if cache else 0
    rows, positions = zip(*reads, strict=True)
    at = list(rows), [position - start for position in positions]
    states: list[Tensor] = []

    def record(_: int, __: Site, value: Tensor) -> None:
        states.append(value[at].to(structure.device))

    with structure.hooked(structure.places(), record):
        structure.forward(ids, start, bool(cache), **cache)
    return torch.stack(states, dim=1)
