"""A model taken apart into senders and receivers, ready for passes with gradients."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.watching import forwards_replaced
from brewlens.engine.circuits.blocks import Block, calls_of, is_plain_linear
from brewlens.engine.circuits.graph import Graph
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.products import product
from brewlens.engine.patching.pairs import Pair

_TRIAL_TEXT = "x = 3\ny = x + 4"
#: The model's batcher counts in tokens. One of those stands for this many floats of memory.
_FLOATS_PER_TOKEN = 2**17


class Network:
    """The blocks of a model that is in use, its graph, and the two ends around them."""

    def __init__(self, model: LoadedModel) -> None:
        structure = self.structure = model.structure
        self.model, self.device = model, structure.device
        self.trial_tokens = model.encode([_TRIAL_TEXT])[0]
        ids = torch.tensor([self.trial_tokens[:4]], device=self.device)
        trial = calls_of(structure, ids, list(structure.blocks.modules()))
        self.blocks = [Block(structure, layer, trial) for layer in range(model.n_layers)]
        parallel = all(block.parallel for block in self.blocks)
        self.graph = Graph(model.n_layers, structure.n_heads, model.width, parallel)
        output = trial[structure.blocks[0]].output
        #: Some architectures' blocks return a tuple of this length.
        self._outputs = len(output) if isinstance(output, tuple | list) else 0

    def embeddings(self, ids: Tensor) -> Tensor:
        """The first block's input, with whatever positions and scale the model gives it."""
        heard = []

        def listen(states: Tensor) -> Tensor:
            heard.append(states)
            return states

        with self._without_blocks(listen):
            calls_of(self.structure, ids, [])
        return heard[0]

    def logits(self, final: Tensor, columns: Ints | None = None) -> Tensor:
        """The model's own read-out of the last block's outputs [n, d], for some tokens or all."""
        module = self.structure.module
        head, stand_ins = module.get_output_embeddings(), {}
        if columns is not None and is_plain_linear(head):
            bias = None if head.bias is None else head.bias[columns]
            stand_ins[head] = partial(nn.functional.linear, weight=head.weight[columns], bias=bias)
            columns = None
        ids = torch.zeros(len(final), 1, dtype=torch.int64, device=self.device)
        with self._without_blocks(lambda _: final[:, None]), forwards_replaced(stand_ins):
            logits = module(input_ids=ids, attention_mask=ids + 1, use_cache=False).logits[:, 0]
        return logits if columns is None else logits[:, columns]

    def each_batch(
        self, pairs: Sequence[Pair], work: Callable[[Ints], None], whole: bool = False
    ) -> None:
        """Call `work` on batches of indices into `pairs`, within a fixed amount of memory.

        With `whole`, the tokens before a pair's first difference run through the graph too.
        """
        graph, lengths = self.graph, np.array([len(pair.prompt) for pair in pairs])
        changing = lengths - [0 if whole else pair.first_difference for pair in pairs]
        # Each receiver's input is kept about four times over for the gradient. Other tokens cost
        # only what the attention keeps, which is at most its queries, keys and values per head.
        floats = graph.width * (4 * len(graph.receivers) * changing + 24 * graph.n_layers * lengths)
        self._require_room(pairs[floats.argmax()], int(floats.max()))
        costs = np.maximum(lengths, floats // _FLOATS_PER_TOKEN)
        regimes = np.array([self.structure.regime(length) for length in lengths])
        self.model.batcher.each(costs, work, groups=regimes)

    @contextmanager
    def quick_products(self) -> Iterator[None]:
        """While this is active, linear layers on a CPU use the engine's product, both ways."""
        module = self.structure.module
        parts = [*self.structure.blocks.modules(), module.get_output_embeddings()]
        with forwards_replaced(
            {
                part: partial(_through, part)
                for part in parts
                if is_plain_linear(part) and part.weight.is_cpu and "forward" not in vars(part)
            }
        ):
            yield

    def _require_room(self, pair: Pair, floats: int) -> None:
        """A GPU says when it is full. A host that is full ends the process without a word."""
        needed, room = 4 * floats, psutil.virtual_memory().total
        if self.device.type == "cpu" and needed > room:
            raise BrewlensError(
                f"Pair {pair.name} has {len(pair.prompt):,} tokens, and its circuit would take "
                f"about {needed / 1e9:,.0f} GB of this machine's {room / 1e9:,.0f}. Use shorter "
                "prompts, or a smaller model."
            )

    def _without_blocks(self, replace: Callable[[Tensor], Tensor]) -> Any:
        def stand_in(hidden_states: Tensor, *_: Any, **__: Any) -> Any:
            states = replace(hidden_states)
            return (states, *[None] * (self._outputs - 1)) if self._outputs else states

        return forwards_replaced(dict.fromkeys(self.structure.blocks, stand_in))


class _Product(torch.autograd.Function):
    """`product` has no gradient of its own. This gives it one, for the states and no weight."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return product(states.detach(), weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return product(gradients[0], context.weight.T), None, None


def _through(part: Any, states: Tensor) -> Any:
    weight, bias = part.weight.detach(), None if part.bias is None else part.bias.detach()
    return _Product.apply(states, weight.T if type(part) is Conv1D else weight, bias)
