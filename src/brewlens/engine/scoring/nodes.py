"""States through the head, each vocabulary reduced on the device to what a trie's node needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.selection import non_finite

#: Logits held at once.
_CPU_LOGITS, _GPU_LOGITS = 2**23, 2**27


@dataclass(frozen=True)
class Query:
    """What to keep of one node's next-token distributions."""

    #: The tokens with which some choice goes on.
    children: Sequence[int]
    #: How many of the best tokens to name.
    top: int = 0
    #: Tokens of which to rank the best.
    ranked: Sequence[int] = ()


@dataclass(frozen=True)
class Node:
    """Log-probabilities of the next token, each array with a row per layer."""

    children: dict[int, Floats]
    #: Of all other tokens together, and of the best of them.
    other: Floats
    best_other: Floats
    best_other_token: Ints
    rank: Ints
    top_tokens: Ints
    top_log_probs: Floats


def read_nodes(model: LoadedModel, states: Tensor, queries: Sequence[Query]) -> list[Node]:
    """`states` are [nodes, layers, d]."""
    held = _GPU_LOGITS if model.structure.device.type == "cuda" else _CPU_LOGITS
    step = max(1, held // (states.shape[1] * len(model.module.get_input_embeddings().weight)))
    nodes = []
    for start in range(0, len(states), step):
        some = states[start : start + step]
        logits = model.engine.unembed(some.flatten(0, 1)).unflatten(0, some.shape[:2])
        nodes += _reduce(logits, queries[start : start + step], model.dtype)
    return nodes


def _reduce(logits: Tensor, queries: Sequence[Query], dtype: torch.dtype) -> list[Node]:
    """`logits` [nodes, layers, vocabulary] are overwritten."""
    extras = [_named(own, query) for own, query in zip(logits, queries, strict=True)]
    owners = [row for row, query in enumerate(queries) for _ in query.children]
    tokens = [token for query in queries for token in query.children]
    at = owners, slice(None), tokens
    edges = logits[at].cpu().numpy()
    logits[at] = -torch.inf
    peak, best_tokens = logits.max(dim=2)
    rest = logits.sub_(peak[..., None]).exp_().sum(dim=2).log_() + peak
    others, bests, best_token = (array.cpu().numpy() for array in (rest, peak, best_tokens))
    if not (np.isfinite(edges).all() and np.isfinite(others).all()):
        raise non_finite(dtype, "in its logits")
    nodes, start = [], 0
    for row, (query, (rank, top_tokens, top)) in enumerate(zip(queries, extras, strict=True)):
        own = edges[start : (start := start + len(query.children))]
        total = np.logaddexp.reduce([others[row], *own])
        children = dict(zip(query.children, own - total, strict=True))
        rest_and_best = others[row] - total, bests[row] - total, best_token[row]
        nodes.append(Node(children, *rest_and_best, rank, top_tokens, top - total[:, None]))
    return nodes


def _named(logits: Tensor, query: Query) -> tuple[Ints, Ints, Floats]:
    """The ranked token's rank, and the best tokens with their logits."""
    rank = np.zeros(len(logits), np.int64)
    if query.ranked:
        best = logits[:, list(query.ranked)].amax(dim=1, keepdim=True)
        rank = 1 + (logits > best).sum(dim=1).cpu().numpy()
    if not query.top:
        return rank, np.empty((len(logits), 0), np.int64), np.empty((len(logits), 0), np.float32)
    values, tokens = logits.topk(min(query.top, logits.shape[1]))
    return rank, tokens.cpu().numpy(), values.cpu().numpy()
