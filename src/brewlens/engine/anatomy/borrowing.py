"""Run a module that belongs to someone else, and hand it back exactly as it was."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from brewlens.engine.kernels import exact_kernels

_TURNS: WeakKeyDictionary[nn.Module, RLock] = WeakKeyDictionary()


def turn_with(module: nn.Module) -> RLock:
    """The lock by which threads take turns with a module, however many times it was loaded."""
    return _TURNS.setdefault(module, RLock())


@contextmanager
def borrowed(module: Any) -> Iterator[None]:
    """Eval mode, no gradients and full precision; on exit, every submodule is as it was found.

    That undoes whatever was attached meanwhile, by us, by nnsight or by transformers itself:
    hooks, `forward` attributes, replaced parameters and buffers. Weights are never written to.
    """
    parts = list(module.modules())
    containers = [container for part in parts for container in _containers(part)]
    contents = [container.copy() if container else () for container in containers]
    try:
        for part in parts:
            # Not `eval()`, which some adapters override to merge themselves into the weights.
            vars(part)["training"] = False
            if "rope_type" in vars(part):
                _fresh_frequencies(part)
            if "rope_deltas" in vars(part):
                vars(part)["rope_deltas"] = None  # Qwen-VL's offsets for the last image it saw.
            if "layers_are_rescaled" in vars(part):
                vars(part)["_rescale_layers"] = lambda: None  # RWKV would divide its weights.
        with (
            torch.no_grad(),
            exact_kernels(),
            torch.autocast("cpu", enabled=False),
            torch.autocast(module.get_input_embeddings().weight.device.type, enabled=False),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    finally:
        for container, content in zip(containers, contents, strict=True):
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


def _fresh_frequencies(rotary: Any) -> None:
    """Renew the frequencies: LongRoPE rewrites them in place, dynamic RoPE keeps a long text's."""
    for name, buffer in list(rotary.named_buffers(recurse=False)):
        rotary._buffers[name] = buffer.clone()
    for name, length in vars(rotary).items():
        if name.endswith("max_seq_len_cached") and length > getattr(
            rotary, "original_max_seq_len", length
        ):
            vars(rotary)[name] = 0  # The next pass computes them again.


def _containers(part: nn.Module) -> list[Any]:
    """A module's attributes, and those of them that hold its parameters, buffers and hooks."""
    attributes = vars(part)
    return [attributes, *(value for value in attributes.values() if isinstance(value, (dict, set)))]
