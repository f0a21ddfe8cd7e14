"""An example task generator: follow three colours through some swaps."""

from random import Random

from brewlens.benchmark.protocol import Program

COLOURS = ["red", "green", "blue"]
NAMES = ["door", "roof", "wall", "gate", "lamp", "sign", "flag", "boat"]


def draw(rng: Random, residual: bool, swaps: int) -> Program:
    colour = dict(zip(rng.sample(NAMES, 3), rng.sample(COLOURS, 3), strict=True))
    lines = [f'{name} = "{value}"' for name, value in colour.items()]
    for _ in range(swaps):
        a, b = rng.sample(list(colour), 2)
        lines.append(f"{a}, {b} = {b}, {a}")
        colour[a], colour[b] = colour[b], colour[a]
    asked = rng.choice(list(colour))
    return Program("\n".join(lines), asked, colour[asked])
