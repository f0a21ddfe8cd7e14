"""Computing: several steps of arithmetic (C.3.2)."""

import operator
from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define, program

_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_SECOND_OPERATOR = {"add": "+", "add_sub": "-", "add_mul": "*"}
_REMARKS = ("Fold the inputs.", "Running figure.", "Merge the parts.", "Internal helper.")

#: Definitions, the expression that runs them, and the value after each step.
_Draft = tuple[list[str], str, list[int]]


def draw(
    rng: Random, residual: bool, structure: str, steps: int, operators: str, max_answer: int = 9
) -> Program | None:
    names = Names(rng)
    build = _STRUCTURES[structure]
    definitions, expression, values = build(
        rng, names, residual or max_answer > 9, steps, _SECOND_OPERATOR[operators]
    )
    if min(values) < 0 or (max(values) > max_answer and not residual):
        return None
    return program(names, definitions, expression, values[-1])


def _operand(rng: Random, wide: bool, multiplied: bool) -> int:
    small, large = (5, 9) if wide else (3, 5)
    return rng.randint(0, small if multiplied else large)


def _chain(
    rng: Random, wide: bool, steps: int, second: str
) -> tuple[list[str], list[int], list[int]]:
    """Operators (`second` at least once), operands, and the value after each step."""
    symbols = [second, *(rng.choice(["+", second]) for _ in range(steps - 1))]
    rng.shuffle(symbols)
    operands = [
        _operand(rng, wide, "*" in symbols[max(i - 1, 0) : i + 1]) for i in range(steps + 1)
    ]
    values = operands[:1]
    for symbol, operand in zip(symbols, operands[1:], strict=True):
        values.append(_APPLY[symbol](values[-1], operand))
    return symbols, operands, values[1:]


def _function(rng: Random, names: Names, parameters: list[str], *body: str) -> tuple[str, str]:
    """A name and its definition, sometimes with a docstring, a comment or an unused default."""
    name = names.one(pools.FUNCTIONS)
    match rng.choices(["plain", "docstring", "comment", "default"], weights=[7, 1, 1, 1])[0]:
        case "docstring":
            body = (f'"""{rng.choice(_REMARKS)}"""', *body)
        case "comment":
            body = (f"# {rng.choice(_REMARKS)}", *body)
        case "default":
            parameters = [*parameters, f"{names.one(pools.DISTRACTORS)}=None"]
    return name, define(name, parameters, *body)


def _func_arithmetic(rng: Random, names: Names, wide: bool, steps: int, second: str) -> _Draft:
    symbols, operands, values = _chain(rng, wide, steps, second)
    parameters = names.many(pools.PARAMETERS, steps + 1)
    body, current = [], parameters[0]
    for symbol, parameter in zip(symbols[:-1], parameters[1:-1], strict=True):
        temporary = names.one(pools.VARIABLES)
        body.append(f"{temporary} = {current} {symbol} {parameter}")
        current = temporary
    body.append(f"return {current} {symbols[-1]} {parameters[-1]}")
    name, definition = _function(rng, names, parameters, *body)
    return [definition], call(name, *operands), values


def _chained_calls(rng: Random, names: Names, wide: bool, steps: int, second: str) -> _Draft:
    symbols, operands, values = _chain(rng, wide, steps, second)
    definitions, helpers = [], {}
    for symbol in dict.fromkeys(symbols):
        left, right = names.many(pools.PARAMETERS, 2)
        body = f"return {left} {symbol} {right}"
        helpers[symbol], definition = _function(rng, names, [left, right], body)
        definitions.append(definition)
    expression = str(operands[0])
    for symbol, operand in zip(symbols, operands[1:], strict=True):
        expression = call(helpers[symbol], expression, operand)
    return definitions, expression, values


def _accumulator(rng: Random, names: Names, wide: bool, steps: int, second: str) -> _Draft:
    items = [_operand(rng, wide, second == "*") for _ in range(steps + 1)]
    threshold = rng.randint(0, 2 if second == "*" else 3)
    counts = second == "+" and rng.random() < 0.5
    # Items above the threshold are added, counted or multiplied in; others move the total by 1.
    start, above, otherwise = {"+": (0, "+", None), "-": (0, "+", "-"), "*": (1, "*", "+")}[second]
    values = [start]
    for number in items:
        if number > threshold:
            values.append(_APPLY[above](values[-1], 1 if counts else number))
        elif otherwise:
            values.append(_APPLY[otherwise](values[-1], 1))

    total = names.one(pools.VARIABLES)
    sequence, limit, item = names.many(pools.PARAMETERS, 3)
    branches = [block(f"if {item} > {limit}", f"{total} = {total} {above} {1 if counts else item}")]
    if otherwise:
        branches.append(block("else", f"{total} = {total} {otherwise} 1"))
    body = [f"{total} = {start}", block(f"for {item} in {sequence}", *branches), f"return {total}"]
    name, definition = _function(rng, names, [sequence, limit], *body)
    return [definition], call(name, items, threshold), values


_STRUCTURES = {
    "func_arithmetic": _func_arithmetic,
    "chained_calls": _chained_calls,
    "accumulator": _accumulator,
}
