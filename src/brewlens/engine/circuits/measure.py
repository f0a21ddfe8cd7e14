"""What a model gives with only some of its edges, on any number of pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.engine.circuits.batch import Batch
from brewlens.engine.circuits.network import Network
from brewlens.engine.passes.batching import progress
from brewlens.engine.patching.metrics import Metric
from brewlens.engine.patching.pairs import Pair

_RELABELLINGS = 999


@dataclass(frozen=True)
class EdgeChoice:
    """The model with only these edges, or with all but these."""

    edges: Ints
    without: bool = False


@dataclass(frozen=True)
class Values:
    #: [pairs]: the metric with all edges, and with none.
    prompt: Floats
    baseline: Floats
    #: [runs, pairs]: the metric, and the KL from the prompt's own next-token distribution.
    value: Floats
    kl: Floats

    @classmethod
    def blank(cls, runs: int, pairs: int) -> "Values":
        return cls(*np.zeros((2, pairs), np.float32), *np.zeros((2, runs, pairs), np.float32))


class AnswerShifts:
    """How far the change of each pair moves its answers, beside arbitrary tokens in their place.

    A random network also answers each change in a fixed way, so pairs that share their answers can
    agree by chance. It has no reason to move the answers more than any other tokens.
    """

    def __init__(self, pairs: Sequence[Pair], seed: int) -> None:
        self._pairs, self._seed = pairs, seed
        self._tokens = np.unique(
            [t for p in pairs for t in (*p.answers, *p.counterfactual_answers)]
        )
        self._stand_ins: Ints | None = None
        #: [pairs]: the answers' mean logit less the other answers', from counterfactual to prompt.
        self.shift = np.full(len(pairs), np.nan)
        self._arbitrary = np.zeros(_RELABELLINGS)

    @property
    def p(self) -> float:
        """How often arbitrary tokens move as far, in the sum over the pairs that have answers."""
        return float(1 + (self._arbitrary >= np.nansum(self.shift)).sum()) / (1 + _RELABELLINGS)

    def add(self, rows: Ints, moved: Floats) -> None:
        """`moved` is [rows, vocabulary]: the prompt's logits less the counterfactual's."""
        if self._stand_ins is None:
            size = _RELABELLINGS, len(self._tokens)
            self._stand_ins = np.random.default_rng(self._seed).integers(moved.shape[1], size=size)
        for row, logits in zip(rows, moved, strict=True):
            sides = self._pairs[row].answers, self._pairs[row].counterfactual_answers
            if all(sides):
                self.shift[row] = logits[[*sides[0]]].mean() - logits[[*sides[1]]].mean()
                own, other = (self._stand_ins[:, self._tokens.searchsorted(side)] for side in sides)
                self._arbitrary += logits[own].mean(axis=1) - logits[other].mean(axis=1)


def under_counterfactuals(
    network: Network, pairs: Sequence[Pair], runs: Sequence[EdgeChoice], metric: Metric, seed: int
) -> tuple[Values, AnswerShifts]:
    """Each run, with every edge that it lacks at its value on the counterfactual."""
    values, following = Values.blank(len(runs), len(pairs)), AnswerShifts(pairs, seed)
    with progress("Running circuits", len(pairs), "pair") as bar:

        def work(rows: Ints) -> None:
            batch = Batch(network, [pairs[row] for row in rows])
            _fill(values, rows, batch, runs, metric)
            moved = batch.prompt_logits - network.logits(batch.baseline_final)
            following.add(rows, moved.nan_to_num(0, 0, 0).float().cpu().numpy())
            bar.update(len(rows))

        network.each_batch(pairs, work)
    return values, following


def under_means(
    network: Network, pairs: Sequence[Pair], runs: Sequence[EdgeChoice], metric: Metric
) -> Values:
    """Each run, with every edge that it lacks at its mean over all prompts and counterfactuals.

    A token's mean is over the tokens that lie as far from their prompt's end. First tokens have a
    mean of their own, since models keep far larger states there.
    """
    values = Values.blank(len(runs), len(pairs))
    mirrored = [replace(p, prompt=p.counterfactual, counterfactual=p.prompt) for p in pairs]
    counts = torch.as_tensor(np.bincount(_places([*pairs, *mirrored])))
    means: list[Tensor] = []

    def each(of: Sequence[Pair], work: Callable[[Ints, Batch, Tensor], None]) -> None:
        def on_batch(rows: Ints) -> None:
            own = [of[row] for row in rows]
            work(rows, Batch(network, own, whole=True), torch.as_tensor(_places(own)))

        network.each_batch(of, on_batch, whole=True)

    def add(_: Ints, batch: Batch, places: Tensor) -> None:
        states = [part.float().cpu() for part in batch.states]
        means[:] = means or [part.new_zeros(len(counts), part.shape[1]) for part in states]
        for mean, part in zip(means, states, strict=True):
            mean.index_add_(0, places, part / counts[places, None])

    def run(rows: Ints, batch: Batch, places: Tensor) -> None:
        batch.states = [mean[places].to(old) for mean, old in zip(means, batch.states, strict=True)]
        _fill(values, rows, batch, runs, metric)

    each([*pairs, *mirrored], add)
    each(pairs, run)
    return values


def _places(pairs: Sequence[Pair]) -> Ints:
    """For each token of these prompts: 0 for a first one, or else its place from the end."""
    return np.concatenate([[0, *range(len(pair.prompt) - 1, 0, -1)] for pair in pairs])


def _fill(
    values: Values, rows: Ints, batch: Batch, runs: Sequence[EdgeChoice], metric: Metric
) -> None:
    values.prompt[rows] = batch.values(batch.prompt_final, metric)
    values.baseline[rows] = batch.values(batch.baseline_final, metric)
    for index, run in enumerate(runs):
        mask = batch.network.graph.mask(run.edges)
        final = batch.final(1 - mask if run.without else mask)
        values.value[index, rows] = batch.values(final, metric)
        values.kl[index, rows] = batch.values(final, "kl")
