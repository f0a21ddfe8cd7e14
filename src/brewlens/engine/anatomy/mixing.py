"""How one layer's attention mixes values, as its model asks transformers' attention interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class NotCovered(Exception):
    """The model does something that the fast engine does not."""


class Reach:
    """A stand-in for a mask, which is the only way that some models name their window."""

    def __init__(
        self, *, mask_function: Callable[..., Tensor], local_size: int | None = None, **_: Any
    ) -> None:
        self._sees, self._size = mask_function, local_size

    @cached_property
    def window(self) -> int | None:
        """A token sees itself and `window` - 1 earlier ones, or all. No short trial shows that."""
        keys = torch.arange((self._size or 8) + 3)
        distance = keys[-2] - keys
        expected = (distance >= 0) & (distance < (self._size or len(keys)))
        if not torch.equal(self._sees(keys[0], keys[0], keys[-2], keys), expected):
            raise NotCovered("its attention is neither causal nor a sliding window")
        return self._size


@dataclass(frozen=True)
class Mixing:
    scale: float | None
    window: int | None
    #: Scores are squashed into ±cap.
    cap: float | None
    #: [heads]: the score of a key without a value.
    sinks: Tensor | None

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        """Attend. The tensors are [batch, heads, rows, width], and no mask means the causal one.

        Query heads that share a key head may come as one head with their rows in turn.
        """
        sharing = query.shape[1] // key.shape[1]
        plain = self.cap is None and self.sinks is None
        # With a mask, `enable_gqa` would leave CUDA only its slowest kernel.
        if sharing > 1 and not (plain and mask is None):
            key, value = (states.repeat_interleave(sharing, dim=1) for states in (key, value))
        if plain:
            grouped = key.shape[1] < query.shape[1]
            return scaled_dot_product_attention(
                query, key, value, mask, 0, mask is None, scale=self.scale, enable_gqa=grouped
            )
        scores = (query @ key.mT).float().mul_(self.scale or query.shape[3] ** -0.5)
        if self.cap is not None:
            scores.div_(self.cap).tanh_().mul_(self.cap)
        if mask is None:
            mask = torch.ones(scores.shape[2:], dtype=torch.bool, device=scores.device).tril()
        scores += torch.where(mask, 0, -torch.inf) if mask.dtype == torch.bool else mask
        total = scores.logsumexp(dim=3, keepdim=True)
        if self.sinks is not None:
            sinks = self.sinks.float().repeat_interleave(total[0].numel() // len(self.sinks))
            total = total.logaddexp(sinks.reshape(total.shape[1:]))
        return scores.sub_(total).exp_().to(value.dtype) @ value
