"""Screen every edge by integrated gradients, and then learn a mask over the best of them.

A ranking scores each edge as if all others were there, and so misses what a small circuit needs.
The mask is learned in the small circuit itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import expit

from brewlens.core.arrays import Doubles, Floats, Ints
from brewlens.engine.circuits.batch import Batch
from brewlens.engine.circuits.network import Network
from brewlens.engine.passes.batching import progress
from brewlens.engine.patching.metrics import Metric
from brewlens.engine.patching.pairs import Pair

#: The masks at which the gradient is taken, on the way from no edge to all.
PATH = (np.arange(5) + 0.5) / 5
#: The mask is learned over this many edges, or over so many times the circuit's.
_CANDIDATES, _CANDIDATES_PER_EDGE = 1500, 4
_STEPS, _PAIRS_PER_STEP, _RATE = 24, 8, 0.4
#: The mask's temperature falls from the first to the second, so that it ends near 0 or 1.
_TEMPERATURES = 0.7, 0.2
#: The search for the smallest circuit starts at this size, and learns at most so many masks.
_FIRST_GUESS, _MASKS = 128, 2
#: Baselines are kept between passes up to this many pairs and numbers, and else computed again.
_KEPT_PAIRS, _KEPT_FLOATS = 32, 2**27
#: Pairs are resampled in at most this many bins, so that memory does not grow with them.
_BINS, _RESAMPLES = 32, 100


@dataclass(frozen=True)
class Screened:
    """Each edge's part in the change of the metric from counterfactual to prompt."""

    #: [bins, edges]: sums over each bin's pairs, as shares of all pairs' change.
    parts: Floats

    @property
    def scores(self) -> Floats:
        return np.asarray(self.parts.sum(axis=0))

    @property
    def order(self) -> Ints:
        return np.argsort(-np.abs(self.scores), kind="stable")

    def frequency(self, edges: Ints, seed: int) -> Doubles:
        """How often each of these edges is among as many best ones, when pairs are resampled."""
        rng, bins, hits = np.random.default_rng(seed), len(self.parts), np.zeros(len(edges))
        for weights in rng.multinomial(bins, np.full(bins, 1 / bins), _RESAMPLES):
            sizes = np.abs(weights.astype(np.float32) @ self.parts)
            least = np.partition(sizes, -len(edges))[-len(edges)]
            hits += (sizes[edges] >= least) & (sizes[edges] > 0)
        return hits / _RESAMPLES


class Search:
    """The search on these pairs. Those of one of `groups` are resampled together."""

    def __init__(
        self, network: Network, pairs: Sequence[Pair], groups: Ints, metric: Metric, seed: int
    ) -> None:
        self._network, self._graph, self._metric = network, network.graph, metric
        self._pairs, order = pairs, np.random.default_rng(seed).permutation(len(pairs))
        self._steps = np.array_split(order, -(-len(pairs) // _PAIRS_PER_STEP))
        self._kept: dict[tuple[int, ...], Batch] = {}
        self._prompt, self._baseline = np.zeros((2, len(pairs)))
        self.screened = self._screen(np.unique(groups, return_inverse=True)[1] % _BINS)

    def of_size(self, size: int) -> Ints:
        """All edges, from the one that a circuit of this size needs most."""
        order = self.screened.order
        count = max(_CANDIDATES, _CANDIDATES_PER_EDGE * size)
        candidates = order[:count]
        if size >= len(candidates):
            return order
        learned = self._learn(candidates, size)
        return np.concatenate([candidates[np.argsort(-learned, kind="stable")], order[count:]])

    def smallest(self, faithfulness: float) -> tuple[Ints, int]:
        """An order of all edges, and the fewest of them that were found to be this faithful."""
        order = self.screened.order
        best = order, self._needed(order, faithfulness, _FIRST_GUESS, self._graph.n_edges)
        # A mask is best at the size that it was learned for, so that size is what is searched.
        size, too_few = max(1, best[1] // 3), 0
        for _ in range(_MASKS):
            order = self.of_size(size)
            needed = self._needed(order, faithfulness, size, best[1])
            best = min(best, (order, needed), key=lambda found: found[1])
            too_few = size if needed > size else too_few
            size = round(math.sqrt(too_few * best[1]) if too_few else 0.85 * best[1])
            if not too_few < size < best[1]:
                break
        return best

    def faithfulness(self, edges: Ints) -> float:
        """The circuit's share of the change on the search's pairs, or NaN if there is none."""
        mask, values = self._graph.mask(edges), np.zeros(len(self._pairs))

        def work(rows: Ints, batch: Batch) -> None:
            values[rows] = batch.values(batch.final(mask), self._metric)

        for step in self._steps:
            self._each(step, work)
        return float((values - self._baseline).sum() / (self._change or np.nan))

    @property
    def _change(self) -> float:
        return float((self._prompt - self._baseline).sum())

    def _screen(self, bins: Ints) -> Screened:
        parts = np.zeros((bins.max() + 1, self._graph.n_edges), np.float32)
        with progress("Screening edges", len(self._pairs), "pair") as bar:

            def work(rows: Ints) -> None:
                batch = Batch(self._network, [self._pairs[row] for row in rows])
                self._prompt[rows] = batch.values(batch.prompt_final, self._metric)
                self._baseline[rows] = batch.values(batch.baseline_final, self._metric)
                masks = (np.full(self._graph.n_edges, share, np.float32) for share in PATH)
                total = sum(batch.gradients(mask, self._metric)[1] for mask in masks)
                for row, own in zip(rows, np.asarray(total) / len(PATH), strict=True):
                    parts[bins[row]] += own
                bar.update(len(rows))

            self._network.each_batch(self._pairs, work)
        parts /= self._change or 1
        return Screened(parts)

    def _learn(self, candidates: Ints, size: int) -> Doubles:
        """A logit for each candidate, trained on each pair's squared error.

        The mean alone could be met by errors that cancel. The mask always adds up to `size`.
        """
        sizes = np.abs(self.screened.scores[candidates]).astype(float)
        logits = np.log(np.maximum(sizes, 1e-12))
        weights = torch.from_numpy(logits)
        optimiser = torch.optim.Adam([weights], _RATE, betas=(0.7, 0.95), eps=1e-12)
        steps = islice(cycle(self._steps), _STEPS)
        with progress("Learning the mask", _STEPS, "step") as bar:
            for done, step in zip(np.arange(_STEPS) / _STEPS, steps, strict=True):
                soft = _adding_up_to(logits / np.interp(done, [0, 1], _TEMPERATURES), size)
                gradient = self._error_gradient(step, candidates, soft)
                # What one edge gains, all others lose in proportion to their slopes.
                slopes = np.maximum(soft * (1 - soft), 1e-12)
                gradient -= np.average(gradient, weights=slopes)
                weights.grad = torch.from_numpy(slopes * gradient)
                optimiser.param_groups[0]["lr"] = _RATE * (1 - done)
                optimiser.step()
                bar.update()
        return logits

    def _error_gradient(self, step: Ints, candidates: Ints, soft: Doubles) -> Doubles:
        mask, total = np.zeros(self._graph.n_edges, np.float32), np.zeros(len(candidates))
        mask[candidates] = soft

        def work(rows: Ints, batch: Batch) -> None:
            values, gradients = batch.gradients(mask, self._metric, candidates)
            total[:] += (values - self._prompt[rows]) @ gradients

        self._each(step, work)
        return np.asarray(total / (np.square(self._prompt - self._baseline).mean() or 1))

    def _needed(self, order: Ints, faithfulness: float, guess: int, most: int) -> int:
        """The fewest of these edges that are this faithful, to within 3%, or `most` if no fewer do.

        More edges can be less faithful, so the bisection stays as near to the guess as it can.
        """

        def reaches(size: int) -> bool:
            return self.faithfulness(self._graph.connected(order, size)) >= faithfulness

        low, high = 0, min(guess, most)
        while high < most and not reaches(high):
            low, high = high, min(2 * high, most)
        while high - low > max(1, 0.03 * high):
            middle = (low + high) // 2
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return high

    def _each(self, step: Ints, work: Callable[[Ints, Batch], None]) -> None:
        def on_batch(own: Ints) -> None:
            rows = tuple(step[own].tolist())
            batch = self._kept.get(rows) or Batch(self._network, [self._pairs[i] for i in rows])
            with_it = self._kept | {rows: batch}
            floats = sum(each.floats for each in with_it.values())
            if sum(map(len, with_it)) <= _KEPT_PAIRS and floats <= _KEPT_FLOATS:
                self._kept = with_it
            work(step[own], batch)

        self._network.each_batch([self._pairs[row] for row in step], on_batch)


def _adding_up_to(logits: Doubles, total: int) -> Doubles:
    """The sigmoids of the logits, all shifted so that they have this sum."""
    shift = brentq(
        lambda by: expit(logits - by).sum() - total, logits.min() - 40, logits.max() + 40
    )
    return np.asarray(expit(logits - shift))
