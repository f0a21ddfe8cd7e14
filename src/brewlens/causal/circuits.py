"""Choose a circuit on some pairs, and try it on the others beside its controls."""

import hashlib
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.circuits.measure import EdgeChoice, Values, under_counterfactuals, under_means
from brewlens.engine.circuits.mib import Chosen
from brewlens.engine.circuits.network import Network
from brewlens.engine.circuits.search import Search
from brewlens.engine.patching.metrics import Metric
from brewlens.engine.patching.pairs import Pair

#: A row for each pair and run. docs/circuits.md explains the arms.
TRIALS = pl.Schema(
    {"arm": pl.String()}
    | dict.fromkeys(("edges", "pair", "group"), pl.Int64())
    | dict.fromkeys(("value", "prompt_value", "baseline_value", "kl"), pl.Float64())
    | dict.fromkeys(("shift", "arbitrary_p"), pl.Float64())
)
#: What a circuit is to reach, where no size is given.
FAITHFULNESS = 0.9
#: Random circuits beside the circuit itself. Each other size of its curve has one.
_DRAWS = 5
#: The curve's sizes, as multiples of the circuit's.
_MULTIPLES = 1 / 8, 1 / 4, 1 / 2, 2, 4


class Numbered(NamedTuple):
    """A pair, its place among those that the user gave, and the pairs that count as one with it."""

    place: int
    pair: Pair
    group: int


@dataclass(frozen=True)
class Found:
    chosen: Chosen
    #: The circuit's TRIALS on the pairs that were kept back.
    trials: pl.DataFrame


def digest(pair: Pair) -> str:
    """A hash that is the same for a pair, its copies and its mirror image."""
    prompts = sorted([pair.prompt, pair.counterfactual])
    return hashlib.sha256(repr(prompts).encode()).hexdigest()[:16]


def numbered(pairs: Sequence[Pair], groups: Sequence[Hashable | None]) -> list[Numbered]:
    """The pairs of equal length. Copies are one group, and so are pairs with one of `groups`."""
    links = [(index, digest(pair)) for index, pair in enumerate(pairs)]
    links += [(index, repr([name])) for index, name in enumerate(groups) if name is not None]
    rows, keys = zip(*links, strict=True)
    _, first, key = np.unique(keys, return_index=True, return_inverse=True)
    ends = rows, np.array(rows)[first[key]]
    joined = coo_array((np.ones(len(rows)), ends), (len(pairs), len(pairs)))
    codes = connected_components(joined, directed=False)[1]
    return [Numbered(i, pair, int(codes[i])) for i, pair in enumerate(pairs) if pair.aligned]


def split(pairs: Sequence[Numbered], held_out: float, seed: int) -> list[list[Numbered]]:
    """The pairs that choose, and those that judge. No group is in both, and one always chooses."""
    groups = np.random.default_rng(seed).permutation(sorted({each.group for each in pairs}))
    judging = set(groups[: min(math.ceil(held_out * len(groups)), len(groups) - 1)].tolist())
    return [[each for each in pairs if (each.group in judging) == side] for side in (False, True)]


def find(
    network: Network,
    pairs: Sequence[Numbered],
    metric: Metric,
    size: int | None,
    faithfulness: float | None,
    held_out: float,
    seed: int,
) -> Found:
    """The circuit of this size or, without one, the smallest that reaches `faithfulness`."""
    graph = network.graph
    if size is not None and size > graph.n_edges:
        raise BrewlensError(f"This model has {graph.n_edges:,} edges. Give a size of at most that.")
    choosing, judging = split(pairs, held_out, seed)
    own, groups = [each.pair for each in choosing], np.array([each.group for each in choosing])
    search = Search(network, own, groups, metric, seed)
    if size is None:
        assert faithfulness is not None
        order, size = search.smallest(faithfulness)
    else:
        order = search.of_size(size)
    screened, edges = search.screened, graph.connected(order, size)
    del search  # It holds baselines.
    frequency, digests = screened.frequency(edges, seed), frozenset(map(digest, own))
    sizes = {min(math.ceil(size * multiple), graph.n_edges) for multiple in _MULTIPLES} - {size}
    resized = [graph.connected(order, other) for other in sorted(sizes)]
    chosen = Chosen(graph, edges, screened.scores, frequency, metric, digests)
    return Found(chosen, trials(network, judging, edges, metric, seed, resized))


def trials(
    network: Network,
    pairs: Sequence[Numbered],
    edges: Ints,
    metric: Metric,
    seed: int,
    resized: Sequence[Ints] = (),
) -> pl.DataFrame:
    """The circuit and its controls on these pairs, in TRIALS."""
    if not pairs:
        return TRIALS.to_frame()
    graph, rng, own = network.graph, np.random.default_rng(seed), [each.pair for each in pairs]
    random = [graph.redrawn(edges, rng) for _ in range(_DRAWS)]
    arms = {"circuit": [EdgeChoice(edges)], "random": list(map(EdgeChoice, random))}
    # Random circuits share the edges from the embeddings. To cut those would destroy the effect
    # for all of them alike, so they stay.
    cut, *random_cuts = (each[~graph.from_embeddings(each)] for each in (edges, *random))
    # Where random circuits are mostly the circuit itself, they are no control.
    if 2 * np.isin(random_cuts, cut).sum() < _DRAWS * len(cut):
        arms["cut"] = [EdgeChoice(cut, without=True)]
        arms["random_cut"] = [EdgeChoice(each, without=True) for each in random_cuts]
    arms["resized"] = list(map(EdgeChoice, resized))
    arms["random_resized"] = [EdgeChoice(graph.redrawn(each, rng)) for each in resized]
    runs = [run for of_arm in arms.values() for run in of_arm]
    values, following = under_counterfactuals(network, own, runs, metric, seed)
    means = under_means(network, own, arms["circuit"], metric)
    about = {
        "pair": [each.place for each in pairs],
        "group": [each.group for each in pairs],
        "shift": following.shift,
        "arbitrary_p": np.full(len(own), following.p),
    }
    parts = _rows(arms, values, about) + _rows({"mean_ablation": arms["circuit"]}, means, about)
    return pl.concat(parts).select(*TRIALS).cast(TRIALS).fill_nan(None)


def _rows(
    arms: Mapping[str, Sequence[EdgeChoice]], values: Values, about: Mapping[str, object]
) -> list[pl.DataFrame]:
    shared = {**about, "prompt_value": values.prompt, "baseline_value": values.baseline}
    runs = [(arm, len(run.edges)) for arm, of_arm in arms.items() for run in of_arm]
    return [
        pl.DataFrame(shared | {"value": value, "kl": kl}).with_columns(arm=pl.lit(arm), edges=size)
        for (arm, size), value, kl in zip(runs, values.value, values.kl, strict=True)
    ]
