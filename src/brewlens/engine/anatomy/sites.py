"""Find the sites within a block: its heads, its neurons, and what attention and the MLP add.

The latter is often not what those modules return. BLOOM's return the stream with their output
added; Gemma 2 and OLMo 2 normalise the output first. So no name is trusted: the sum has to fit.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from brewlens.engine.anatomy.watching import once_each, stream, watch

_CHILD_NAMES = {
    "attention": ("self_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}
_PROJECTION_NAMES = {
    "head": ("o_proj", "c_proj", "dense", "out_proj"),
    "neuron": ("down_proj", "c_proj", "dense_4h_to_h", "fc2", "fc_out", "w2"),
}


@dataclass(frozen=True)
class Projection:
    """The last projection of an attention or an MLP. Its input is the heads, or the neurons."""

    #: Its name within the block.
    name: str
    width: int


def projections(
    module: Any, ids: Tensor, blocks: nn.ModuleList
) -> dict[tuple[int, str], Projection]:
    """Projections by layer and site. Hybrids lack heads in some layers; experts have no neurons."""
    found = {}

    def record(layer: int, site: str, name: str, _: nn.Module, args: Any) -> None:
        if args and args[0].shape[:-1] == ids.shape:
            found[layer, site] = Projection(name, args[0].shape[-1])

    with ExitStack() as hooks:
        for (layer, block), site in product(enumerate(blocks), _PROJECTION_NAMES):
            if name := _projection_name(block, site):
                hook = partial(record, layer, site, name)
                hooks.enter_context(block.get_submodule(name).register_forward_pre_hook(hook))
        module(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    return found


def _projection_name(block: nn.Module, site: str) -> str | None:
    for name, _ in block.named_modules():
        path = name.split(".")
        if site == "head":
            within = path[0] in _CHILD_NAMES["attention"]
        else:
            within = path[0] in _CHILD_NAMES["mlp"] and len(path) == 2
        if within and path[-1] in _PROJECTION_NAMES[site]:
            return name
    return None


def sublayers(
    blocks: nn.ModuleList, outputs: dict[nn.Module, Any], shape: torch.Size
) -> dict[str, str] | None:
    """The names of the attention and the MLP, if every block runs the two in that order."""
    parts = {
        site: name
        for site, names in _CHILD_NAMES.items()
        for name in names
        if all(getattr(block, name, None) in outputs for block in blocks)
    }
    modules = [block.get_submodule(name) for block in blocks for name in parts.values()]
    usable = (
        len(parts) == len(_CHILD_NAMES)
        and once_each(modules, list(outputs))
        and all(getattr(outputs[module], "shape", None) == shape for module in modules)
    )
    return parts if usable else None


def added_outputs(
    module: Any, ids: Tensor, blocks: nn.ModuleList, parts: dict[str, str]
) -> dict[str, str] | None:
    """The two modules whose outputs each block adds to its input."""
    clean = _Pass(module, ids, blocks)
    names, mlp = list(clean.inner), parts["mlp"]
    first_of_mlp = next(i for i, name in enumerate(names) if f"{name}.".startswith(f"{mlp}."))
    # The sublayer itself comes first, and then whatever is nearest to the addition.
    pairs = product(
        [parts["attention"], *reversed(names[:first_of_mlp])],
        [mlp, *reversed(names[first_of_mlp:])],
    )
    attention, mlp = min(pairs, key=lambda pair: clean.error(*pair))
    if not clean.adds_up(attention, mlp):
        return None

    def disturb(_: nn.Module, __: Any, output: Any) -> None:
        states = stream(output)
        states += torch.linspace(-1, 1, states.shape[-1]).to(states) * clean.before[0].std().item()

    with blocks[0].get_submodule(attention).register_forward_hook(disturb):
        disturbed = _Pass(module, ids, blocks)
    return {"attention": attention, "mlp": mlp} if disturbed.adds_up(attention, mlp) else None


class _Pass:
    """The blocks' inputs, outputs and stream-shaped inner states, each [L, batch, tokens, d]."""

    def __init__(self, module: Any, ids: Tensor, blocks: nn.ModuleList) -> None:
        inputs: list[Tensor] = []

        def record(_: nn.Module, args: Any, kwargs: Any) -> None:
            inputs.append((args[0] if args else kwargs["hidden_states"]).clone())

        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(block.register_forward_pre_hook(record, with_kwargs=True))
            outputs = dict(watch(module, ids)[0])
        self.before, self.after = _stack(inputs), _stack([outputs[block] for block in blocks])
        self.rounding = max(1e-5, 2 * torch.finfo(outputs[blocks[0]].dtype).eps)
        members: list[Any] = [dict(block.named_modules()) for block in blocks]
        names = {part: name for name, part in members[0].items() if name}
        #: By their name within a block, in the order of finishing.
        self.inner: dict[str, Tensor] = {}
        for name in (names[part] for part in outputs if part in names):
            states: list[Any] = [outputs.get(member.get(name)) for member in members]
            if all(getattr(state, "shape", None) == inputs[0].shape for state in states):
                self.inner[name] = _stack(states)

    def error(self, attention: str, mlp: str) -> float:
        """The largest residue of the sum, relative to the largest entry of its token's terms."""
        terms = torch.stack([self.before, self.inner[attention], self.inner[mlp], -self.after])
        scale = terms.abs().amax(dim=(0, -1)).clamp(min=1e-30)
        return float((terms.sum(dim=0).abs().amax(dim=-1) / scale).nan_to_num().max())

    def adds_up(self, attention: str, mlp: str) -> bool:
        return self.error(attention, mlp) <= self.rounding


def _stack(states: list[Tensor]) -> Tensor:
    """Stack two tokens of each state, which is enough and keeps the search quick."""
    return torch.stack([state[:1, -2:].to("cpu", torch.float32) for state in states])
