"""What a lens says about a row's choices, put together from the nodes of their trie.

Each node's state goes through the head, and its logits are reduced on the device to what is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.selection import non_finite
from brewlens.engine.passes.trees import Tail
from brewlens.engine.scoring.tries import Trie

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
    #: The log-probability of all other tokens together, and of the best of them.
    other: Floats
    best_other: Floats
    best_other_token: Ints
    rank: Ints
    top_tokens: Ints
    top_log_probs: Floats


@dataclass(frozen=True)
class Reading:
    """What a lens says of each row's choices, as arrays [n, L, ...].

    K is the longest list of choices; a shorter one is filled with -inf.
    """

    #: [n, L, K]: each choice's log-probability, summed over its tokens. A choice with aliases has
    #: that of its likeliest spelling.
    log_probs: Floats
    #: The log-probability of writing none of the choices, and of the likeliest way to leave them.
    other: Floats
    best_other: Floats
    #: [n, L, K]: of each choice's token at the first place where the choices differ. A choice
    #: that ends there has that of all tokens that continue no other.
    first_log_probs: Floats
    #: [n, L, K]: whether no earlier choice has that token.
    first_is_new: Bools
    #: The log-probability of the best token at that place that continues no choice.
    first_best_other: Floats
    #: The rank of the ranked choice's first token in the vocabulary, from 1; 0 without one.
    rank: Ints
    #: [n, L, top]: the best tokens after the prompt.
    top_tokens: Ints
    top_log_probs: Floats

    @classmethod
    def of(cls, tries: Sequence[Trie], nodes: Sequence[Mapping[Tail, Node]]) -> "Reading":
        most = max(len(trie.spellings) for trie in tries)
        rows = [_row(trie, own, most) for trie, own in zip(tries, nodes, strict=True)]
        return cls(*(np.stack([getattr(row, own.name) for row in rows]) for own in fields(cls)))

    @property
    def non_answer_mass(self) -> Floats:
        return np.asarray(np.exp(self.other))

    def layers(self, chosen: slice) -> "Reading":
        return Reading(*(getattr(self, field.name)[:, chosen] for field in fields(self)))

    def widened(self, most: int) -> "Reading":
        """This reading with room for `most` choices, since other rows of a task may have more."""
        extra = (0, 0), (0, 0), (0, most - self.log_probs.shape[2])
        return replace(
            self,
            log_probs=np.pad(self.log_probs, extra, constant_values=-np.inf),
            first_log_probs=np.pad(self.first_log_probs, extra, constant_values=-np.inf),
            first_is_new=np.pad(self.first_is_new, extra),
        )

    def less(self, baseline: "Reading") -> "Reading":
        """The choices' and the residual's scores, less the unpatched target's (Equation 9)."""
        names = ("log_probs", "other", "best_other", "first_log_probs", "first_best_other")
        moved = {
            name: getattr(self, name) - np.nan_to_num(getattr(baseline, name), neginf=0)
            for name in names
        }
        return replace(self, **moved)

    def probs(self, open: bool = False) -> Floats:
        """Probabilities of the choices and, for `open` answers, of the likeliest other text."""
        scores = _joined(self.log_probs, self.best_other) if open else self.log_probs
        return np.asarray(softmax(scores, axis=-1))

    def first_probs(self, open: bool = False) -> Floats:
        """`probs` at the first token where choices differ. Those that share it each have it all."""
        scores, counted = self.first_log_probs, self.first_is_new
        if open:
            scores = _joined(scores, self.first_best_other)
            counted = np.concatenate([counted, np.ones((*counted.shape[:2], 1), bool)], axis=-1)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(weights / (weights * counted).sum(axis=-1, keepdims=True))


def read_nodes(model: LoadedModel, states: Tensor, queries: Sequence[Query]) -> list[Node]:
    """A `Node` for each of `states` [nodes, layers, d], with what its query asks for."""
    at_once = _GPU_LOGITS if model.structure.device.type == "cuda" else _CPU_LOGITS
    step = max(1, at_once // (states.shape[1] * len(model.module.get_input_embeddings().weight)))
    nodes = []
    for start in range(0, len(states), step):
        some = states[start : start + step]
        logits = model.engine.unembed(some.flatten(0, 1)).unflatten(0, some.shape[:2])
        nodes += _reduce(logits, queries[start : start + step], model.dtype)
    return nodes


def _reduce(logits: Tensor, queries: Sequence[Query], dtype: torch.dtype) -> list[Node]:
    """The nodes of `logits` [nodes, layers, vocabulary], which are overwritten."""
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


def greedy(nodes: Mapping[Tail, Node], paths: Sequence[Tail]) -> Tail:
    """What the last layer's top tokens spell: a choice, or else up to the first token off them."""
    tail: Tail = ()
    while node := nodes.get(tail):
        top = max(node.children, key=lambda token: node.children[token][-1], default=None)
        if top is None or node.children[top][-1] < node.best_other[-1]:
            return tail if tail in paths else (*tail, int(node.best_other_token[-1]))
        tail = (*tail, top)
    return tail


def _row(trie: Trie, nodes: Mapping[Tail, Node], most: int) -> Reading:
    """One row's arrays, without the first axis."""
    root, depth, fork = nodes[()], len(trie.fork), nodes[trie.fork]
    reached: dict[Tail, Floats] = {(): np.zeros_like(root.other)}
    for tail in trie.children:
        reached |= {(*tail, token): reached[tail] + p for token, p in nodes[tail].children.items()}
    whole, first = np.full((2, len(root.other), most), -np.inf, np.float32)
    new, telling = np.zeros(whole.shape, bool), np.zeros(whole.shape, np.int64)
    for k, own in enumerate(trie.spellings):
        tokens = [path[depth] if len(path) > depth else -1 for path in own]
        scores = np.array([fork.children.get(token, fork.other) for token in tokens])
        whole[:, k] = np.max([reached[path] for path in own], axis=0)
        first[:, k], telling[:, k] = scores.max(axis=0), np.take(tokens, scores.argmax(axis=0))
        new[:, k] = (telling[:, :k] != telling[:, k, None]).all(axis=1)
    # Once a choice is written, what follows is no way of avoiding the choices.
    paths = set(trie.paths)
    short = [t for t in trie.children if not any(t[: n + 1] in paths for n in range(len(t)))]
    return Reading(
        whole,
        np.logaddexp.reduce([reached[tail] + nodes[tail].other for tail in short]),
        np.max([reached[tail] + nodes[tail].best_other for tail in short], axis=0),
        first,
        new,
        fork.best_other if trie.fork in short else np.full_like(fork.other, -np.inf),
        root.rank,
        root.top_tokens,
        root.top_log_probs,
    )


def _joined(scores: Floats, residual: Floats) -> Floats:
    return np.concatenate([scores, residual[..., None]], axis=-1)
