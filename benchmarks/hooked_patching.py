"""Patching as it is usually written: a whole hooked pass per site, batched over the pairs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.engine.patching.pairs import Pair


class HookedPairs:
    """For models laid out like Llama, and prompts of one length."""

    def __init__(self, module: Any, pairs: Sequence[Pair]) -> None:
        self.module, self.blocks = module, module.base_model.layers
        self.prompts = torch.tensor([pair.prompt for pair in pairs], device=module.device)
        self.twins = torch.tensor([pair.counterfactual for pair in pairs], device=module.device)
        self.answers = np.array([(pair.answer, pair.counterfactual_answer) for pair in pairs])

    def cache(self, site: str) -> np.ndarray:
        """Keep the prompts' values and the counterfactuals' sublayers; gives the answer logits."""
        self.values: dict[tuple[int, str], Tensor] = {}
        layers = range(len(self.blocks))

        def keeping(*keys: tuple[int, str]) -> list[Any]:
            return [(key, partial(self.values.__setitem__, key)) for key in keys]

        self._pass(self.twins, keeping(*((i, s) for i in layers for s in ("self_attn", "mlp"))))
        return self._pass(self.prompts, keeping(*((layer, site) for layer in layers)))

    def patched(
        self, site: str, positions: str, direct: bool, layer: int, index: int
    ) -> np.ndarray:
        """Each pair's logit difference. `index` is a head, or for blocks a position."""
        where: Any = slice(None), index
        if site == "head":
            width = self.blocks[layer].self_attn.head_dim
            tokens = -1 if positions == "last" else slice(None)
            where = slice(None), tokens, slice(index * width, (index + 1) * width)

        def write(key: tuple[int, str], where: Any, value: Tensor) -> None:
            value[where] = self.values[key][where]

        writes = {(layer, site): where}
        if direct:
            later = range(layer + 1, len(self.blocks))
            frozen = [(layer, "mlp"), *((i, s) for i in later for s in ("self_attn", "mlp"))]
            writes |= dict.fromkeys(frozen, ...)
        logits = self._pass(
            self.twins, [(key, partial(write, key, at)) for key, at in writes.items()]
        )
        return logits[:, 0] - logits[:, 1]

    @torch.no_grad()
    def _pass(self, ids: Tensor, visits: list[Any]) -> np.ndarray:
        with ExitStack() as hooks:
            for key, visit in visits:
                hooks.enter_context(self._hook(*key, visit))
            states = self.module.base_model(ids, use_cache=False).last_hidden_state[:, -1]
        logits = self.module.get_output_embeddings()(states).float().cpu().numpy()
        return np.take_along_axis(logits, self.answers, axis=1)

    def _hook(self, layer: int, site: str, visit: Callable[[Tensor], None]) -> Any:
        block = self.blocks[layer]
        if site == "head":
            return block.self_attn.o_proj.register_forward_pre_hook(lambda _, args: visit(args[0]))
        return (block if site == "block" else block.get_submodule(site)).register_forward_hook(
            lambda _, __, output: visit(output[0] if isinstance(output, tuple) else output)
        )
