"""A gated MLP that works in place: the same numbers, bit for bit, in half the memory.

Its wide activations are a block's largest tensors. On a CPU, each fresh one costs more in page
faults than the arithmetic that fills it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import silu


@contextmanager
def lean_mlps(blocks: nn.ModuleList, config: Any) -> Iterator[None]:
    """While this is active, SiLU-gated MLPs work in place. Others stay as they are."""
    gated = getattr(config, "hidden_act", None) == "silu"
    mlps: list[Any] = [
        # Not an adapter's wrapper around the MLP, which has more to do.
        block.mlp
        for block in blocks
        if gated and "gate_proj" in dict(block.get_submodule("mlp").named_children())
    ]
    usual = [mlp.forward for mlp in mlps]
    try:
        for mlp in mlps:
            mlp.forward = partial(_in_place, mlp)
        yield
    finally:
        for mlp, forward in zip(mlps, usual, strict=True):
            mlp.forward = forward


@contextmanager
def mlp_only_at(block: nn.Module, rows: Any, tokens: int) -> Iterator[None]:
    """While this is active, the block's MLP computes just those of its tokens; others get 0."""

    def spread(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        full = output.new_zeros(1, tokens, output.shape[2])
        full[:, index.to(output.device)] = output
        return full

    mlp, index = block.get_submodule("mlp"), torch.as_tensor(rows)
    with (
        mlp.register_forward_pre_hook(lambda _, args: args[0][:, index.to(args[0].device)]),
        mlp.register_forward_hook(spread, prepend=True),
    ):
        yield


def _in_place(mlp: Any, states: Tensor) -> Any:
    return mlp.down_proj(silu(mlp.gate_proj(states), inplace=True).mul_(mlp.up_proj(states)))
