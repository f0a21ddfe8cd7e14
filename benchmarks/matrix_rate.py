"""The share of the machine's matrix-multiply rate that our passes reach."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch

from benchmarks.measure import CUDA, measure, synchronise
from brewlens.engine.model import Model
from brewlens.engine.passes.products import product

#: The side of the square products that set the rate, and the seconds of work between two of them.
SIDE, GAP = 8192 if CUDA else 2048, 0.25


class Rates(NamedTuple):
    """In FLOP/s: our products with the weights over the whole pass, and large square ones."""

    ours: float
    machine: float

    def __str__(self) -> str:
        return f"{self.ours / self.machine:.0%} of {self.machine / 1e9:,.0f} GFLOP/s"


def rates(model: Model, work: Callable[[], Any], read_out: int) -> Rates:
    """`work` runs the model, and reads all logits of `read_out` rows.

    A shared machine's speed moves by a third, so its rate is sampled between the blocks of `work`.
    """
    flops, multiply = counted(model, work, read_out), _square_product(model.dtype)
    samples, due = [], -math.inf

    def sample(*_: Any) -> None:
        nonlocal due
        if time.perf_counter() > due:
            synchronise()
            start = time.perf_counter()
            multiply()
            synchronise()
            samples.append(time.perf_counter() - start)
            due = time.perf_counter() + GAP

    with ExitStack() as hooks:
        for block in model.structure.blocks:
            hooks.enter_context(block.register_forward_hook(sample))
        seconds = measure(work).seconds - sum(samples)
    return Rates(flops / seconds, 2 * SIDE**3 * len(samples) / sum(samples))


def counted(model: Model, work: Callable[[], Any], read_out: int) -> int:
    """The FLOPs of the products that `work` makes with the weights. Attention does not count."""
    flops = [2 * model.module.get_output_embeddings().weight.numel() * read_out]

    def count(part: Any, _: Any, output: torch.Tensor) -> None:
        flops.append(2 * part.weight.numel() * output.shape[:-1].numel())

    with ExitStack() as hooks:
        for part in model.structure.blocks.modules():
            if type(part).__name__ in {"Linear", "Conv1D"}:
                hooks.enter_context(part.register_forward_hook(count))
        work()
    return sum(flops)


def _square_product(dtype: torch.dtype) -> Callable[[], Any]:
    """One large product, in the faster of torch's libraries."""
    a, b, out = torch.randn(3, SIDE, SIDE, device="cuda" if CUDA else "cpu").to(dtype)
    ways = (lambda: torch.mm(a, b.T, out=out), lambda: product(a, b))
    return min(ways, key=lambda multiply: measure(multiply, repeats=3).seconds)
