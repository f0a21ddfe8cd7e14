"""Loop: a few iterations of an accumulator, a filter or two coupled variables (C.3.5)."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define, program

_STARTS = {"0": (0,), "low": (1, 2), "high": (3, 4)}
_UPDATES: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "{b}, {a} + 1": lambda a, b: (b, a + 1),
    "{b}, {a} + {b}": lambda a, b: (b, a + b),
    "{a} + 1, {b} + {a}": lambda a, b: (a + 1, b + a),
    "{a} + {b}, {b} + 1": lambda a, b: (a + b, b + 1),
}


@dataclass(frozen=True)
class Computation:
    """One draw, which Loop and Loop-unrolled write out in their own ways."""

    names: Names
    function: str
    #: Variable -> its starting value. The first is returned.
    state: dict[str, int]
    #: The items of `filter_count`; None stands for `range(iterations)`.
    items: list[int] | None
    #: The loop body, with `{item}` for the current item.
    body: str
    #: The parameter that Loop receives its count or its items in, and its loop variable.
    parameter: str
    item: str
    answer: int

    def written(self, arguments: dict[str, object], *statements: str) -> Program:
        setup = [f"{name} = {value}" for name, value in self.state.items()]
        ending = f"return {next(iter(self.state))}"
        definition = define(self.function, arguments, *setup, *statements, ending)
        expression = call(self.function, *arguments.values())
        return program(self.names, [definition], expression, self.answer)


def draw(rng: Random, residual: bool, body_type: str, iterations: int, init_offset: str) -> Program:
    loop = _computation(rng, body_type, iterations, init_offset)
    over = loop.parameter if loop.items else call("range", loop.parameter)
    statement = block(f"for {loop.item} in {over}", loop.body.format(item=loop.item))
    return loop.written({loop.parameter: loop.items or iterations}, statement)


def draw_unrolled(
    rng: Random, residual: bool, body_type: str, iterations: int, init_offset: str
) -> Program:
    """Loop-unrolled: Loop's computation, with each iteration written out (C.3.6)."""
    loop = _computation(rng, body_type, iterations, init_offset)
    items = loop.items or range(iterations)
    return loop.written({}, *(loop.body.format(item=item) for item in items))


def _computation(rng: Random, body_type: str, iterations: int, init_offset: str) -> Computation:
    names = Names(rng)
    function, parameter = names.one(pools.FUNCTIONS), names.one(pools.PARAMETERS)
    start = rng.choice(_STARTS[init_offset])
    items, item = None, "i"
    if body_type == "dual_var":
        a, b = names.many(pools.PARAMETERS, 2)
        update = rng.choice(list(_UPDATES))
        # With offset 0 the second variable may be 1, or the Fibonacci update would never move.
        values = start, rng.choice((0, 1) if init_offset == "0" else _STARTS[init_offset])
        state, body = {a: values[0], b: values[1]}, f"{a}, {b} = {update.format(a=a, b=b)}"
        for _ in range(iterations):
            values = _UPDATES[update](*values)
        answer = values[0]
    elif body_type == "filter_count":
        count, item = names.one(pools.VARIABLES), names.one(pools.PARAMETERS)
        items, threshold = [rng.randint(0, 9) for _ in range(iterations)], rng.randint(1, 7)
        state, body = {count: start}, block(f"if {{item}} > {threshold}", f"{count} = {count} + 1")
        answer = start + sum(number > threshold for number in items)
    else:
        total = names.one(pools.VARIABLES)
        state, body = {total: start}, f"{total} = {total} + {{item}}"
        answer = start + sum(range(iterations))
    return Computation(names, function, state, items, body, parameter, item, answer)
