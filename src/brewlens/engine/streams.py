"""Every position's states, and a read-out that gradients pass through: what a lens trains on.

Both are for use within `model.in_use()`.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from brewlens.engine.structure import Structure, stream


def all_states(structure: Structure, tokens: list[int]) -> Tensor:
    """[L, tokens, d] on the CPU: each block's output."""
    states: list[Tensor] = []

    def record(_: Any, __: Any, output: Any) -> None:
        states.append(stream(output)[0].to("cpu", copy=True))

    with ExitStack() as hooks:
        for block in structure.blocks:
            hooks.enter_context(block.register_forward_hook(record))
        # The head's logits are not wanted, so it gets one position.
        head = structure.module.get_output_embeddings()
        hooks.enter_context(head.register_forward_pre_hook(lambda _, args: (args[0][:, -1:],)))
        _logits(structure, tokens)
    return torch.stack(states)


def log_probs(structure: Structure, states: Tensor) -> Tensor:
    """[n, vocabulary], from [n, d] states in place of the last block's output.

    The model runs on one token, so that its own code applies the norm, the head and any scaling
    or soft-capping after it.
    """

    def replace(_: Any, __: Any, output: Any) -> Any:
        placed = states.to(stream(output).device)[:, None]
        return placed if isinstance(output, Tensor) else type(output)([placed, *output[1:]])

    with structure.blocks[-1].register_forward_hook(replace):
        logits = _logits(structure, [0])
    return logits.reshape(len(states), -1).float().log_softmax(dim=1)


def _logits(structure: Structure, tokens: list[int]) -> Tensor:
    ids = torch.tensor([tokens], device=structure.device)
    output = structure.module(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    logits: Tensor = output.logits
    return logits
