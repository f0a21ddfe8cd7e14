"""Composed: a tracked value feeds a conditional. Each sample names its variables and roles."""

from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.execution import verify
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define

#: Stands for the tracked literal until the program and its counterfactual are written out.
_SLOT = "@"


def draw(
    rng: Random, residual: bool, mechanism: str, depth: int, branch_type: str, max_answer: int = 9
) -> Program:
    """A decoy lies across the threshold from the value, so the branch depends on the tracking.

    No digit has two parts to play, and the comparison points either way, so that neither the value
    nor the answer gives the branch away.
    """
    names, value = Names(rng), rng.randrange(10)
    threshold = rng.choice([digit for digit in range(2, 8) if digit != value])
    below, above = range(threshold), range(threshold + 1, 10)
    near, far = (below, above) if value < threshold else (above, below)
    control, (decoy, contrast) = rng.choice([x for x in near if x != value]), rng.sample(far, 2)
    pool = range(10, 100) if residual else range(max_answer + 1)
    taken = {value, threshold, control, decoy, contrast}
    returns = rng.sample([number for number in pool if number not in taken], 2)

    function, parameter, symbol = (
        names.one(pools.FUNCTIONS),
        names.one(pools.PARAMETERS),
        rng.choice("<>"),
    )
    otherwise = f"return {returns[1]}"
    body = [
        block(f"if {parameter} {symbol} {threshold}", f"return {returns[0]}"),
        block("else", otherwise) if branch_type == "if_else" else otherwise,
    ]
    tracked, *copies, result = names.many(pools.VARIABLES, depth + 1)
    helpers, lines = _tracking(rng, names, mechanism, tracked, decoy)
    for copy in copies:
        lines.append(f"{copy} = {tracked}")
        tracked = copy
    lines.append(f"{result} = {call(function, tracked)}")
    source = "\n\n".join([define(function, [parameter], *body), *helpers, "\n".join(lines)])
    before_literal = source.partition(_SLOT)[0].rpartition("\n")[2]

    def written(literal: int) -> tuple[Program, dict[str, str]]:
        """The program with this literal, and its variables as running it gives them."""
        holds = (literal < threshold) == (symbol == "<")
        program = Program(source.replace(_SLOT, str(literal)), result, returns[not holds])
        scope = verify(program)
        return program, {
            "value": str(scope[tracked]),
            "branch": "if" if scope[result] == returns[0] else "else",
            "literal": f"{before_literal}{literal}",
        }

    (own, columns), (other, changed) = written(value), written(contrast)
    columns |= {
        "argument": f"= {function}({tracked}",
        "call": f"= {function}({tracked})",
        "asked": f"value of {result}",
        "counterfactual": other.prompt,
        "counterfactual_answer": str(other.answer),
        **{f"counterfactual_{name}": text for name, text in changed.items()},
        "control_value": str(control),
    }
    return Program(own.code, result, own.answer, columns)


def _tracking(
    rng: Random, names: Names, mechanism: str, tracked: str, decoy: int
) -> tuple[list[str], list[str]]:
    """Definitions, and statements that leave the literal in `tracked` and pass the decoy by."""
    place, numbers = rng.randrange(2), [str(decoy)]
    numbers.insert(place, _SLOT)
    if mechanism == "function":
        relay, parameters = names.one(pools.FUNCTIONS), names.many(pools.PARAMETERS, 2)
        definition = define(relay, parameters, f"return {parameters[place]}")
        return [definition], [f"{tracked} = {call(relay, *numbers)}"]
    if mechanism == "container":
        box, keys = names.one(pools.PARAMETERS), names.many(pools.KEYS, 2)
        items = ", ".join(f'"{key}": {number}' for key, number in zip(keys, numbers, strict=True))
        return [], [f"{box} = {{{items}}}", f'{tracked} = {box}["{keys[place]}"]']
    holders = names.many(pools.PARAMETERS, 2)
    lines = [f"{holder} = {number}" for holder, number in zip(holders, numbers, strict=True)]
    return [], [*lines, f"{tracked} = {holders[place]}"]
