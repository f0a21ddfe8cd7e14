"""Function Call: nested functions that each change the value (C.3.4)."""

from dataclasses import dataclass
from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define, program, shifted

_SHIFTS = (-3, -2, -1, 1, 2, 3)


@dataclass(frozen=True)
class _Level:
    """One function, and how its caller uses it."""

    name: str
    definition: str
    #: Arguments after the value.
    arguments: list[int]
    #: Takes the value out of what the function returns.
    subscript: str
    change: int

    def called_with(self, value: str) -> str:
        return call(self.name, value, *self.arguments) + self.subscript


def draw(
    rng: Random, residual: bool, mechanism: str, depth: int, distractors: int, max_answer: int = 9
) -> Program | None:
    names = Names(rng)
    variable, start = names.one(pools.VARIABLES), rng.randint(0, max_answer)
    levels: list[_Level] = []
    for _ in range(depth):
        levels.append(_level(rng, names, mechanism, distractors, levels[-1] if levels else None))
    answer = start + sum(level.change for level in levels)
    if answer < 0:
        return None
    definitions = [f"{variable} = {start}", *(level.definition for level in levels)]
    return program(names, definitions, levels[-1].called_with(variable), answer)


def _level(
    rng: Random, names: Names, mechanism: str, distractors: int, inner: _Level | None
) -> _Level:
    name, value = names.one(pools.FUNCTIONS), names.one(pools.PARAMETERS)
    parameters, arguments, body, subscript = [value], [], [], ""
    if inner:
        received = names.one(pools.VARIABLES)
        body.append(f"{received} = {inner.called_with(value)}")
        value = received

    if mechanism == "arithmetic":
        change = rng.choice(_SHIFTS)
        body.append(f"return {shifted(value, change)}")
    elif mechanism == "container_relay":
        change, key = rng.randint(1, 2), f'"{names.one(pools.KEYS)}"'
        body.append(f"return {{{key}: {shifted(value, change)}}}")
        subscript = f"[{key}]"
    else:
        control, setting = names.one(pools.PARAMETERS), rng.randint(1, 6)
        threshold = rng.randint(1, 5)
        above, otherwise = rng.sample(_SHIFTS, 2)
        change = above if setting > threshold else otherwise
        body.append(block(f"if {control} > {threshold}", f"return {shifted(value, above)}"))
        body.append(f"return {shifted(value, otherwise)}")
        parameters.append(control)
        arguments.append(setting)

    parameters += names.many(pools.DISTRACTORS, distractors)
    arguments += [rng.choice([*range(10), True, False]) for _ in range(distractors)]
    return _Level(name, define(name, parameters, *body), arguments, subscript, change)
