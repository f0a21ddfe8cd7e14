"""Path patching: receivers take their queries, keys or values from another pass."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask, sdpa_mask

from brewlens.engine.passes.attention import Layout, attending
from brewlens.engine.patching.experiment import Receiver

#: By whether the model attends with SDPA, which in some versions leaves a soft cap out.
_NAMES = {True: "brewlens_wired_fused", False: "brewlens_wired"}
#: A layer's queries, keys and values.
Inputs = Sequence[Tensor]


class Wiring:
    """Listens to the receivers' inputs in one pass, and gives them to the receivers in the next."""

    def __init__(self, receivers: Sequence[Receiver]) -> None:
        taken: dict[tuple[int, int], set[str]] = {}
        for layer, head, letter in receivers:
            taken.setdefault((int(layer), int(head)), set()).add(letter)
        #: For each layer, its receiving heads by the inputs that they take.
        self.layers: dict[int, dict[frozenset[str], list[int]]] = {}
        for (layer, head), letters in sorted(taken.items()):
            self.layers.setdefault(layer, {}).setdefault(frozenset(letters), []).append(head)
        self.listening = True
        self.heard: dict[int, Inputs] = {}
        #: Where given, these stand in for all the inputs that are not received.
        self.frozen: dict[int, Inputs] = {}

    def attend(self, layer: int, plain: Callable[..., Tensor], inputs: Inputs) -> Tensor:
        """The layer's attention under this wiring. `plain` maps inputs to [..., heads, width]."""
        if layer not in self.layers:
            return plain(*inputs)
        if self.listening:
            self.heard[layer] = inputs
            return plain(*inputs)
        inputs = self.frozen.get(layer, inputs)
        mixed = plain(*inputs)
        # Attending again, and keeping just the receivers, spares the heads that share their keys.
        for letters, heads in self.layers[layer].items():
            choices = zip("qkv", self.heard[layer], inputs, strict=True)
            changed = plain(*(heard if name in letters else own for name, heard, own in choices))
            mixed[..., heads, :] = changed[..., heads, :]
        return mixed


@dataclass(frozen=True)
class Rewired:
    """A layout of the fast engine, with a wiring."""

    layout: Layout
    wiring: Wiring

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, **rest: Any) -> Tensor:
        plain = partial(self.layout.attend, layer, **rest)
        return self.wiring.attend(layer, plain, (query, key, value))


def _attend(
    sdpa: bool, module: Any, *arguments: Any, wiring: Wiring, **options: Any
) -> tuple[Tensor, None]:
    # Each architecture has its own eager function, with its soft cap or its attention sinks.
    source = sys.modules[type(module).__module__]
    own = sdpa_attention_forward if sdpa else source.eager_attention_forward

    def plain(*inputs: Tensor) -> Any:
        return own(module, *inputs, *arguments[3:], **options)[0]

    return wiring.attend(module.layer_idx, plain, arguments[:3]), None


for _sdpa, _name in _NAMES.items():
    AttentionInterface.register(_name, partial(_attend, _sdpa))
    AttentionMaskInterface.register(_name, sdpa_mask if _sdpa else eager_mask)


def wired(config: Any) -> AbstractContextManager[None]:
    """While this is active, the model takes a `wiring` argument, and otherwise attends as usual."""
    return attending(config, _NAMES[config._attn_implementation == "sdpa"])
