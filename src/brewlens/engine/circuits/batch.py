"""The pass with a mask over the edges, and its gradient with respect to that mask.

Each receiver gets its baseline input plus, for each edge, the mask times the change in the sender's
output. For all heads of a block that is one product. The baseline is the counterfactual, so no
token before a pair's first difference changes, and only the later ones run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.engine.anatomy.watching import stream
from brewlens.engine.circuits.blocks import Baseline, NoCircuits, calls_of
from brewlens.engine.circuits.network import Network
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.selection import finite, tolerance
from brewlens.engine.patching.metrics import Metric, metric_values, narrowed
from brewlens.engine.patching.pairs import Pair, answers_of

#: For each sublayer that ran: its receivers, the senders that it heard, its own senders, the leaf
#: that its inputs' changes arrived in, and its outputs' changes.
_Tape = list[tuple[slice, slice | Ints, slice, Tensor, Tensor]]


class Batch:
    """Pairs whose prompts are as long as their counterfactuals, with the baseline of each.

    A mask has a number for each edge: 1 keeps the edge, and 0 holds it at the baseline.
    With `whole`, all tokens run, so that `states` may be replaced by another baseline.
    """

    def __init__(self, network: Network, pairs: Sequence[Pair], whole: bool = False) -> None:
        self.network, self._whole, structure = network, whole, network.structure
        self.sets = answers_of(pairs)
        prompts = self._padded([pair.prompt for pair in pairs])
        counterfactuals = self._padded([pair.counterfactual for pair in pairs])
        spans = [
            torch.arange(0 if whole else min(p.first_difference, len(p.prompt) - 1), len(p.prompt))
            for p in pairs
        ]
        self._counts = [len(span) for span in spans]
        self._last = torch.tensor(self._counts).cumsum(0).to(network.device) - 1
        # The indices of the tokens that run, among all tokens of the batch.
        running = torch.cat([span + row * prompts.shape[1] for row, span in enumerate(spans)])
        self._running = running.to(network.device)

        watched = [structure.blocks[-1], *chain(*(block.watched for block in network.blocks))]
        calls = calls_of(structure, counterfactuals, watched, copied=True)
        self._contexts = [block.context(calls) for block in network.blocks]
        baselines = [block.baseline(calls, running) for block in network.blocks]
        final = self._running_rows(stream(calls[structure.blocks[-1]].output))
        #: The baseline, each [tokens, ...]: the fields of every block's, then the last output.
        self.states = [*chain(*baselines), final]
        self._embeddings = self._running_rows(network.embeddings(prompts))

    @property
    def floats(self) -> int:
        """How many numbers the batch holds."""
        kept = ([context.call.states, *context.projected] for context in self._contexts)
        return sum(part.numel() for part in chain(self.states, *kept))

    @cached_property
    def prompt_final(self) -> Tensor:
        return self.final(np.ones(self.network.graph.n_edges, np.float32))

    @cached_property
    def prompt_logits(self) -> Tensor:
        return self.network.logits(self.prompt_final)

    @property
    def baseline_final(self) -> Tensor:
        return self.states[-1][self._last]

    def final(self, mask: Floats) -> Tensor:
        """[pairs, d]: what the logits receive at the last token."""
        return self._forward(self.network.graph.dense(mask))[0]

    def values(self, final: Tensor, metric: Metric) -> Floats:
        return self._finite(self._metric(final, metric))

    def gradients(
        self, mask: Floats, metric: Metric, edges: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Each pair's metric under this mask, and its gradient [pairs, edges], by default for all.

        The mask must be 0 at other edges than those. The way back is written out, so that the
        senders' changes are kept once, in one array, and not copied for each block that reads them.
        """
        graph, tape = self.network.graph, _Tape()
        wanted = graph.allowed if edges is None else graph.dense(graph.mask(edges)) > 0
        dense = graph.dense(mask)
        if metric == "kl":
            _ = self.prompt_logits  # A constant, so it is computed before gradients are on.
        with torch.enable_grad():
            final, changes = self._forward(dense, wanted, tape)
            values = self._metric(final.requires_grad_(), metric)
            (at_logits,) = torch.autograd.grad(values.sum(), final)
        scores = np.zeros((len(final), *dense.shape), np.float32)
        scores[:, -1] = self._finite(torch.einsum("nd,snd->ns", at_logits, changes[:, self._last]))
        at_senders = torch.zeros_like(changes)
        at_senders[:, self._last] = self._tensor(dense[-1, :, None, None]) * at_logits
        while tape:
            rows, heard, own, arriving, sent = tape.pop()
            (at_receivers,) = torch.autograd.grad(sent, arriving, at_senders[own])
            weights = self._tensor(dense[rows, heard]).T
            if isinstance(heard, slice):
                at_senders[heard].flatten(1).addmm_(weights, at_receivers.flatten(1))
            else:
                at_senders[heard] += torch.tensordot(weights, at_receivers, dims=1)
            by_pair = (part.split(self._counts, dim=1) for part in (at_receivers, changes[heard]))
            products = [
                got.flatten(1) @ put.flatten(1).T for got, put in zip(*by_pair, strict=True)
            ]
            scores[:, rows, heard] = self._finite(torch.stack(products))
        return self._finite(values), scores[:, *graph.cells[:, ... if edges is None else edges]]

    def _forward(
        self, dense: Floats, wanted: Bools | None = None, tape: _Tape | None = None
    ) -> tuple[Tensor, Tensor]:
        """The logits' input, and every sender's change [senders, tokens, d].

        Only what a `wanted` edge reaches and leaves is run, which in a small circuit is little.
        """
        wanted, fields = dense != 0 if wanted is None else wanted, len(Baseline._fields)
        changes = self._embeddings.new_zeros(dense.shape[1], *self._embeddings.shape)
        changes[0] = self._embeddings - self.states[0].to(changes)
        changed, heeded = np.arange(len(changes)) == 0, np.asarray(wanted.any(axis=0))
        for layer, is_mlp, rows, own in self.network.graph.sublayers():
            senders = np.flatnonzero(wanted[rows].any(axis=0) & changed)
            # Under another baseline than the counterfactual, what hears nothing still changes.
            if not (heeded[own].any() and (self._whole or len(senders))):
                continue
            # Picking senders out copies them, which pays only if they are few.
            heard = senders if 2 * len(senders) < own.start else slice(own.start)
            arriving = torch.tensordot(self._tensor(dense[rows, heard]), changes[heard], dims=1)
            arriving.requires_grad_(tape is not None)
            block = self.network.blocks[layer]
            baseline = Baseline(*self.states[fields * layer : fields * (layer + 1)])
            if is_mlp:
                sent = block.mlp_change(arriving, baseline)
            else:
                sent = block.head_changes(arriving, baseline, self._contexts[layer], self._running)
            changes[own], changed[own] = sent.detach(), True
            if tape is not None:
                tape.append((rows, heard, own, arriving, sent))
        at_logits = torch.tensordot(self._tensor(dense[-1]), changes[:, self._last], dims=1)
        return self.baseline_final + at_logits, changes

    def _metric(self, final: Tensor, metric: Metric) -> Tensor:
        if metric != "logit_diff":
            reference = self.prompt_logits if metric == "kl" else None
            return metric_values(metric, self.network.logits(final), self.sets, reference)
        columns, sets = narrowed(self.sets)
        return metric_values(metric, self.network.logits(final, columns), sets)

    def _tensor(self, weights: Floats) -> Tensor:
        return torch.from_numpy(weights).to(self.network.device)

    def _padded(self, prompts: Sequence[Sequence[int]]) -> Tensor:
        """Padding follows each prompt's end, where causal attention never looks."""
        rows = [torch.tensor(prompt) for prompt in prompts]
        return pad_sequence(rows, batch_first=True).to(self.network.device)

    def _running_rows(self, states: Tensor) -> Tensor:
        return states.flatten(0, 1).to(self.network.device)[self._running].float()

    def _finite(self, numbers: Tensor) -> Floats:
        return finite(numbers.detach().cpu().numpy(), self.network.structure.dtype, "in a circuit")


@contextmanager
def taken_apart(model: LoadedModel) -> Iterator[Network]:
    """The model in use as a network, once its full and its empty circuit have reproduced it."""
    # Tensors that are made in inference mode can take no part in a gradient.
    with torch.inference_mode(False), model.in_use(), torch.no_grad():
        network = Network(model)
        tokens = network.trial_tokens
        pair = Pair(tokens[:5], tokens[:2] + tokens[-3:], tokens[0], tokens[1])
        ids = torch.tensor([pair.prompt, pair.counterfactual], device=network.device)
        expected = model.structure.forward(ids).logits[:, -1].float().cpu().numpy()
        with network.quick_products():
            batch = Batch(network, [pair])
            found = network.logits(torch.cat([batch.prompt_final, batch.baseline_final]))
            difference = np.abs(found.cpu().numpy() - expected).max()
            if not difference <= tolerance(model.dtype, expected):
                reason = f"with all of its edges, or with none, a logit is off by {difference:.2g}"
                raise NoCircuits(model.structure, reason)
            yield network
