"""Loop-unrolled: Loop's computation, with each iteration written out (C.3.6)."""

from random import Random

from brewlens.benchmark.loop import draw_computation
from brewlens.benchmark.protocol import Program


def draw(rng: Random, residual: bool, body_type: str, iterations: int, init_offset: str) -> Program:
    loop = draw_computation(rng, body_type, iterations, init_offset)
    items = loop.items or range(iterations)
    return loop.written({}, *(loop.body.format(item=item) for item in items))
