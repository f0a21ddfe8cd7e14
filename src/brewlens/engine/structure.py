"""Find a Hugging Face decoder's blocks and read-out by watching it run."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from brewlens.core.errors import BrewlensError
from brewlens.engine.edits import Site

_CHILD_NAMES = {
    "attention": ("self_attn", "attn", "attention", "self_attention"),
    "mlp": ("mlp", "feed_forward", "ffn"),
}


@dataclass(frozen=True)
class Structure:
    module: Any
    blocks_path: str
    blocks: nn.ModuleList
    #: The names of every block's attention and MLP, if all blocks run the two in that order.
    parts: dict[str, str] | None
    #: The modules that run after the last block, in order: usually a norm and the head.
    tail: list[nn.Module]
    width: int
    dtype: torch.dtype

    @property
    def device(self) -> torch.device:
        """Where inputs go. With several GPUs, later blocks are elsewhere."""
        return torch.device(self.module.get_input_embeddings().weight.device)

    def path(self, layer: int, site: Site) -> str:
        block = f"{self.blocks_path}.{layer}"
        if site == "block":
            return block
        if self.parts is None:
            raise BrewlensError(f"This architecture's blocks have no separate {site} to edit.")
        return f"{block}.{self.parts[site]}"


def stream(output: Any) -> Tensor:
    """A module's hidden states. Some architectures wrap them in a tuple."""
    return output[0] if isinstance(output, tuple | list) else output


@torch.no_grad()
def inspect(module: Any, tokens: list[int]) -> Structure:
    """Run two sequences that differ in the last token, and check what the method relies on."""
    name = type(module).__name__
    n_layers = module.config.get_text_config().num_hidden_layers
    stacks = {
        path: stack
        for path, stack in module.named_modules()
        if isinstance(stack, nn.ModuleList) and len(stack) == n_layers
    }
    other = next(token for token in tokens if token != tokens[-1])
    ids = torch.tensor([tokens, [*tokens[:-1], other]], device=module.device)
    calls, logits = _watch(module, ids)
    order = [called for called, _ in calls]
    # Of nested lists of equal length (such as experts), the outermost comes first.
    path = next((path for path, stack in stacks.items() if _once_each(stack, order)), None)
    if path is None:
        raise BrewlensError(
            f"{name} does not run one list of {n_layers} blocks in order, so it has no layers "
            "that brewlens can read. Use a standard decoder."
        )
    end = order.index(stacks[path][-1])
    hidden = stream(calls[end][1])
    if hidden.ndim != 3 or hidden.shape[:2] != ids.shape:
        raise BrewlensError(
            f"The blocks of {name} return shape {tuple(hidden.shape)}, not one residual stream "
            "[batch, tokens, width]. Use a standard decoder."
        )
    earlier, last = (logits[0] - logits[1]).float().abs().split([len(tokens) - 1, 1])
    # Mixtures of experts round differently with other rows in the batch.
    noise = max(1e-5, 4 * torch.finfo(hidden.dtype).eps) * logits.abs().max()
    if earlier.max() > min(noise, last.max() / 2):
        raise BrewlensError(
            f"{name} is not a causal decoder: its earlier positions see later tokens. "
            "Use a left-to-right language model."
        )
    tail = [called for called in order[end + 1 :] if not list(called.children())]
    parts = _parts(stacks[path], dict(calls), hidden.shape)
    return Structure(module, path, stacks[path], parts, tail, hidden.shape[2], hidden.dtype)


def read_out_in_float32(structure: Structure) -> None:
    """Rounded logits would tie, so everything after the last block computes in float32."""
    if structure.dtype == torch.float32:
        return
    for module in structure.tail:
        for name, weight in module.named_parameters():
            # A new parameter, so that tied input embeddings keep their dtype.
            setattr(module, name, nn.Parameter(weight.float(), requires_grad=False))
        module.register_forward_pre_hook(lambda _, args: (args[0].float(), *args[1:]))


def _watch(module: Any, ids: Tensor) -> tuple[list[tuple[nn.Module, Any]], Tensor]:
    """Every submodule's output in the order of finishing, and the logits."""
    calls: list[tuple[nn.Module, Any]] = []
    with ExitStack() as hooks:
        for part in module.modules():
            hooks.enter_context(
                part.register_forward_hook(lambda part, _, output: calls.append((part, output)))
            )
        logits = module(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
    return calls, logits


def _once_each(stack: Iterable[nn.Module], order: list[nn.Module]) -> bool:
    members = set(stack)
    return [called for called in order if called in members] == list(stack)


def _parts(
    blocks: nn.ModuleList, outputs: dict[nn.Module, Any], shape: torch.Size
) -> dict[str, str] | None:
    parts = {
        site: name
        for site, names in _CHILD_NAMES.items()
        for name in names
        if all(getattr(block, name, None) in outputs for block in blocks)
    }
    modules = [block.get_submodule(name) for block in blocks for name in parts.values()]
    usable = (
        len(parts) == len(_CHILD_NAMES)
        and _once_each(modules, list(outputs))
        and all(stream(outputs[module]).shape == shape for module in modules)
    )
    return parts if usable else None
