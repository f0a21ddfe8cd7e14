"""Run a module that belongs to someone else, and hand it back exactly as it was."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


@contextmanager
def borrowed(module: Any) -> Iterator[None]:
    """Eval mode, no gradients and no autocast; on exit, every submodule is as it was found.

    That undoes whatever was attached meanwhile, by us, by nnsight or by transformers itself:
    hooks, `forward` attributes, replaced parameters and buffers. Weights are never written to.
    """
    found = [pair for part in module.modules() for pair in _contents(part)]
    try:
        for part in module.modules():
            # Not `eval()`, which some adapters override to merge themselves into the weights.
            vars(part)["training"] = False
            if hasattr(part, "rope_type"):
                # Rotary embeddings that follow the length rewrite their frequencies in place.
                for name, buffer in part.named_buffers(recurse=False):
                    part._buffers[name] = buffer.clone()
        with (
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast(module.device.type, enabled=False),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    finally:
        for container, content in found:
            container.clear()
            container.update(content)


def read_out_in_float32(tail: Iterable[nn.Module]) -> None:
    """Rounded logits would tie, so everything after the last block computes in float32.

    Only for a borrowed module.
    """
    for part in tail:
        weights = dict(part.named_parameters())
        if not all(w.is_floating_point() and w.element_size() > 1 for w in weights.values()):
            continue  # Quantised, so it has its own arithmetic.
        for name, weight in weights.items():
            # A new parameter, so that tied input embeddings keep their dtype.
            setattr(part, name, nn.Parameter(weight.float(), requires_grad=False))
        part.register_forward_pre_hook(lambda _, args: (args[0].float(), *args[1:]))


def _contents(part: nn.Module) -> list[tuple[Any, Any]]:
    """Its attributes, and those that hold its parameters, buffers and hooks, each with a copy."""
    attributes = vars(part)
    held = [value for value in attributes.values() if isinstance(value, dict | set)]
    return [(container, container.copy()) for container in (attributes, *held)]
