"""Batches within a token budget, which halves when the GPU runs out of memory."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError

log = logging.getLogger(__name__)


class Batcher:
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    def each(
        self,
        costs: Ints,
        work: Callable[[Ints], None],
        regime: Callable[[int], int] | None = None,
        groups: Ints | None = None,
    ) -> None:
        """Call `work` on batches of indices that cover all items, the costliest first.

        With `regime`, which must not fall as the cost grows, a batch holds items of one regime
        only. With `groups`, it holds those of one group only, and lower groups come first.
        """
        regimes = np.array([regime(cost) if regime else 0 for cost in costs])
        groups = np.zeros_like(costs) if groups is None else groups
        by_cost = np.argsort(-costs, kind="stable")
        for group in np.unique(groups):
            pending = by_cost[groups[by_cost] == group]
            while len(pending):
                cost = costs[pending[0]]
                left = int((regimes[pending] == regimes[pending[0]]).sum())
                # Batches of even size: a small last one would run at a fraction of the speed.
                size = -(-left // -(-left // max(1, self.tokens // cost)))
                if self._fits(work, pending[:size], cost):
                    pending = pending[size:]
                else:
                    torch.cuda.empty_cache()

    def _fits(self, work: Callable[[Ints], None], batch: Ints, cost: int) -> bool:
        try:
            work(batch)
        except torch.OutOfMemoryError as error:
            if len(batch) == 1:
                raise BrewlensError(
                    "Out of GPU memory with a single prompt. Use more or larger GPUs, "
                    "dtype bfloat16, or shorter prompts."
                ) from error
            self.tokens = int(len(batch) * cost) // 2
            log.warning("Out of GPU memory; halving the batch to %d tokens.", self.tokens)
            return False
        return True


def progress(label: str, total: int, unit: str) -> "tqdm[Any]":
    """A bar that appears only once a step has taken a while."""
    return tqdm(desc=label, total=total, unit=unit, delay=3, mininterval=2, leave=False)
