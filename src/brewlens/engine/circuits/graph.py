"""A decoder as a graph of heads and MLPs, with the names that the MIB benchmark gives them.

Senders are the embeddings and then, layer by layer, the heads and the MLP. Receivers are, layer by
layer, all queries, all keys, all values and the MLP, and at last the logits. Edges are numbered by
receiver and then by sender, and a circuit is an array of such numbers.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.errors import BrewlensError

#: The largest graph that is built. A model of 14B parameters has about six million edges.
MAX_EDGES = 10_000_000


@dataclass(frozen=True)
class Graph:
    n_layers: int
    n_heads: int
    width: int
    #: Whether each MLP runs beside its layer's attention, and so does not hear those heads.
    parallel: bool

    def __post_init__(self) -> None:
        if self.n_edges > MAX_EDGES:
            raise BrewlensError(
                f"A model of {self.n_layers:,} layers of {self.n_heads:,} heads has "
                f"{self.n_edges:,} edges, and the limit is {MAX_EDGES:,}. Use `brewlens.patch`, or "
                "a smaller model."
            )

    def __str__(self) -> str:
        kind = "parallel " * self.parallel
        return f"{self.n_layers} {kind}layers of {self.n_heads} heads and width {self.width}"

    @cached_property
    def nodes(self) -> list[str]:
        """The senders in their order, and then `logits`."""
        names = ["input"]
        for layer in range(self.n_layers):
            names += [*self._heads(layer), f"m{layer}"]
        return [*names, "logits"]

    @cached_property
    def receivers(self) -> list[str]:
        names = []
        for layer in range(self.n_layers):
            names += [f"{head}<{letter}>" for letter in "qkv" for head in self._heads(layer)]
            names.append(f"m{layer}")
        return [*names, "logits"]

    @cached_property
    def layers(self) -> Ints:
        """Each node's layer: -1 for `input`, and one past the last for `logits`."""
        return (np.arange(len(self.nodes)) - 1) // (self.n_heads + 1)

    @cached_property
    def allowed(self) -> Bools:
        """[receivers, senders]: which of them an edge joins."""
        nodes = self._receiving_nodes
        heard = self.senders_before(self.layers[nodes])
        if not self.parallel:
            heard = np.where(nodes - heard == self.n_heads, nodes, heard)
        return np.asarray(np.arange(len(self.nodes) - 1) < heard[:, None])

    @cached_property
    def cells(self) -> Ints:
        """[2, edges]: each edge's receiver and its sender."""
        return np.stack(np.nonzero(self.allowed))

    @cached_property
    def ends(self) -> Ints:
        """[2, edges]: the node that each edge leaves, and the node that it enters."""
        receivers, senders = self.cells
        return np.stack([senders, self._receiving_nodes[receivers]])

    @property
    def n_edges(self) -> int:
        layers, heads = self.n_layers, self.n_heads
        heard = layers + (heads + 1) * layers * (layers - 1) // 2
        inner = 0 if self.parallel else layers * heads
        return int((3 * heads + 1) * heard + inner + self.senders_before(layers))

    def senders_before(self, layer: Any) -> Any:
        return 1 + layer * (self.n_heads + 1)

    def sublayers(self) -> Iterator[tuple[int, bool, slice, slice]]:
        """Each sublayer in order: its layer, whether it is the MLP, its receivers and senders."""
        for layer in range(self.n_layers):
            first, own = layer * (3 * self.n_heads + 1), self.senders_before(layer)
            middle, mlp = first + 3 * self.n_heads, own + self.n_heads
            yield layer, False, slice(first, middle), slice(own, mlp)
            yield layer, True, slice(middle, middle + 1), slice(mlp, mlp + 1)

    def names(self, edges: Ints) -> list[tuple[str, str]]:
        """The sender and the receiver of each of these edges."""
        receivers, senders = (index.tolist() for index in self.cells[:, edges])
        return [(self.nodes[s], self.receivers[r]) for s, r in zip(senders, receivers, strict=True)]

    def edges_named(self, names: Iterable[Any]) -> Ints:
        """The numbers of edges that are given as (sender, receiver), in the order given."""
        senders = {name: index for index, name in enumerate(self.nodes[:-1])}
        receivers = {name: index for index, name in enumerate(self.receivers)}
        first = np.cumsum([0, *self.allowed.sum(axis=1)])
        edges = []
        for edge in names:
            match edge:
                case (str(sender), str(receiver)):
                    self._require(sender, senders, "sender", "'input', '{}' or '{}'")
                    self._require(receiver, receivers, "receiver", "'{}<q>', '{}' or 'logits'")
                case _:
                    raise BrewlensError(
                        f"{edge!r:.60} is not an edge. Give a list of (sender, receiver), such as "
                        "[('input', 'm0'), ('m0', 'logits')]."
                    )
            if not self.allowed[receivers[receiver], senders[sender]]:
                raise BrewlensError(
                    f"There is no edge from {sender} to {receiver}, since in this model {sender} "
                    "does not run before it. Give each edge as (sender, receiver)."
                )
            edges.append(first[receivers[receiver]] + senders[sender])
        return np.array(edges, np.int64)

    def edges_among(self, names: Iterable[Any]) -> Ints:
        """All edges among the named nodes, `input` and `logits`."""
        nodes = {name: index for index, name in enumerate(self.nodes)}
        chosen = [0, len(nodes) - 1]
        for name in names:
            self._require(name, nodes, "node", "'{}' or '{}'")
            chosen.append(nodes[name])
        return np.flatnonzero(np.isin(self.ends, chosen).all(axis=0))

    def on_paths(self, edges: Ints) -> Bools:
        """Which of these edges lie on a path of them from `input` to `logits`."""
        ends = self.ends[:, edges]
        reached = self._spread(0, *ends)
        reaching = self._spread(len(self.nodes) - 1, *ends[::-1])
        return np.asarray(reached[ends[0]] & reaching[ends[1]])

    def connected(self, order: Ints, size: int) -> Ints:
        """`size` edges from as early in `order` as can be, all on paths if `order` allows that."""

        def live(count: int) -> Ints:
            return order[:count][self.on_paths(order[:count])]

        count = bisect_right(range(len(order) + 1), size, key=lambda count: len(live(count))) - 1
        chosen = live(count)
        # The next edge would complete too many paths at once, so join nodes that are on one.
        rest = order[~np.isin(order, chosen)]
        apart = ~np.isin(self.ends[:, rest], self.ends[:, chosen]).all(axis=0)
        return np.concatenate([chosen, rest[np.argsort(apart, kind="stable")]])[:size]

    def mask(self, edges: Ints) -> Floats:
        """1 for each of these edges, and 0 for all others."""
        mask = np.zeros(self.n_edges, np.float32)
        mask[edges] = 1
        return mask

    def dense(self, mask: Floats) -> Floats:
        """A number for each edge as [receivers, senders], with 0 where there is no edge."""
        dense = np.zeros(self.allowed.shape, np.float32)
        dense[self.allowed] = mask
        return dense

    def from_embeddings(self, edges: Ints) -> Bools:
        """Which of these edges leave `input` or `m0`, which many models use as an embedding too."""
        return np.isin(self.ends[0, edges], [0, self.n_heads + 1])

    def redrawn(self, edges: Ints, rng: np.random.Generator) -> Ints:
        """A random circuit with as many edges between any two layers as this one has.

        It keeps the edges from the embeddings, without which nothing works. It shares others only
        where two layers have too few other edges between them.
        """
        kept = self.from_embeddings(edges)
        drawn = [edges[kept]]
        spans, counts = np.unique(self._spans[edges[~kept]], return_counts=True)
        for span, count in zip(spans, counts, strict=True):
            between = np.flatnonzero(self._spans == span)
            between = between[~self.from_embeddings(between)]
            order = np.argsort(rng.random(len(between)) + np.isin(between, edges))
            drawn.append(between[order[:count]])
        return np.concatenate(drawn)

    @cached_property
    def _spans(self) -> Ints:
        """For each edge, one number for the two layers that it joins."""
        start, end = self.layers[self.ends]
        return np.asarray(start * (self.n_layers + 1) + end)

    @cached_property
    def _receiving_nodes(self) -> Ints:
        index = {name: index for index, name in enumerate(self.nodes)}
        return np.array([index[name.partition("<")[0]] for name in self.receivers])

    def _heads(self, layer: int) -> list[str]:
        return [f"a{layer}.h{head}" for head in range(self.n_heads)]

    def _spread(self, start: int, origins: Ints, targets: Ints) -> Bools:
        reached = np.arange(len(self.nodes)) == start
        while not reached[found := targets[reached[origins]]].all():
            reached[found] = True
        return np.asarray(reached)

    def _require(self, name: Any, known: dict[str, int], kind: str, examples: str) -> None:
        if not isinstance(name, str) or name not in known:
            raise BrewlensError(
                f"This model has no {kind} {name!r:.40}. It has {self.n_layers} layers of "
                f"{self.n_heads} heads, counted from 0, and {kind}s are named like "
                f"{examples.format(*self.nodes[-3:-1])}."
            )
