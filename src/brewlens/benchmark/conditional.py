"""Conditional: which branch runs (C.3.3)."""

import operator
from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define, program, shifted

_COMPARE = {">=": operator.ge, ">": operator.gt, "<": operator.lt}
_THRESHOLDS = range(10, 100)
_INPUTS = range(110)

#: The argument of each parameter, the function's body, and the answer.
_Draft = tuple[dict[str, int], list[str], int]


def draw(
    rng: Random,
    residual: bool,
    branch_type: str,
    depth: int,
    condition_type: str,
    max_answer: int = 9,
) -> Program | None:
    names = Names(rng)
    returns = rng.sample(range(10, 100) if residual else range(max_answer + 1), depth + 1)
    if branch_type == "elif_chain":
        arguments, body, answer = _elif_chain(rng, names, condition_type, returns)
    elif branch_type == "guard_clause":
        arguments, body, answer = _guard_clause(rng, names, condition_type, returns)
    else:
        arguments, body, answer = _sequential_if(rng, names, condition_type, depth)
    name = names.one(pools.FUNCTIONS)
    return program(names, [define(name, arguments, *body)], call(name, *arguments.values()), answer)


def _parameter(names: Names, kind: str) -> str:
    return names.one(pools.DISTRACTORS if kind == "boolean_flag" else pools.PARAMETERS)


def _argument(rng: Random, kind: str) -> int:
    # Clear of the ends, so that thresholds remain on both sides after the state has changed.
    return rng.random() < 0.5 if kind == "boolean_flag" else rng.randint(25, 85)


def _condition(rng: Random, kind: str, parameter: str, value: int, holds: bool) -> str:
    """A test of `parameter` that, at `value`, comes out as `holds`."""
    if kind == "boolean_flag":
        return parameter if value == holds else f"not {parameter}"
    if kind == "membership":
        members = rng.sample([other for other in _THRESHOLDS if other != value], rng.randint(2, 3))
        if holds:
            members[rng.randrange(len(members))] = value
        return f"{parameter} in {members}"
    symbol = rng.choice(list(_COMPARE))
    fitting = [limit for limit in _THRESHOLDS if _COMPARE[symbol](value, limit) == holds]
    return f"{parameter} {symbol} {rng.choice(fitting)}"


def _separate_tests(
    rng: Random, names: Names, kind: str, depth: int, taken: int
) -> tuple[dict[str, int], list[str]]:
    """One parameter for each test; number `taken` is the first that holds."""
    arguments = {_parameter(names, kind): _argument(rng, kind) for _ in range(depth)}
    tests = [
        _condition(rng, kind, name, value, i == taken or (i > taken and rng.random() < 0.5))
        for i, (name, value) in enumerate(arguments.items())
    ]
    return arguments, tests


def _dispatch_tests(
    rng: Random, names: Names, kind: str, depth: int, taken: int
) -> tuple[dict[str, int], list[str]]:
    """Tests of one parameter, each of which some input reaches."""
    parameter = _parameter(names, kind)
    if kind == "membership":
        numbers = rng.sample(_THRESHOLDS, 2 * (depth + 1))
        groups = [numbers[2 * i : 2 * i + 2] for i in range(depth + 1)]
        tests = [f"{parameter} in {group}" for group in groups[:depth]]
        return {parameter: rng.choice(groups[taken])}, tests
    symbol = rng.choice(list(_COMPARE))
    limits = sorted(rng.sample(_THRESHOLDS, depth), reverse=symbol != "<")
    # The limits are ordered, so the number of failed tests is the branch that an input takes.
    inputs = [x for x in _INPUTS if sum(not _COMPARE[symbol](x, t) for t in limits) == taken]
    return {parameter: rng.choice(inputs)}, [f"{parameter} {symbol} {limit}" for limit in limits]


def _elif_chain(rng: Random, names: Names, kind: str, returns: list[int]) -> _Draft:
    depth = len(returns) - 1
    taken = rng.randint(0, depth)
    make_tests = _separate_tests if kind == "boolean_flag" else _dispatch_tests
    arguments, tests = make_tests(rng, names, kind, depth, taken)
    headers = [f"if {tests[0]}", *(f"elif {test}" for test in tests[1:]), "else"]
    body = [block(head, f"return {value}") for head, value in zip(headers, returns, strict=True)]
    return arguments, body, returns[taken]


def _guard_clause(rng: Random, names: Names, kind: str, returns: list[int]) -> _Draft:
    depth = len(returns) - 1
    taken = rng.randrange(depth) if rng.random() < 0.5 else depth
    arguments, tests = _separate_tests(rng, names, kind, depth, taken)
    guards = [block(f"if {test}", f"return {returns[i]}") for i, test in enumerate(tests)]
    return arguments, [*guards, f"return {returns[-1]}"], returns[taken]


def _sequential_if(rng: Random, names: Names, kind: str, depth: int) -> _Draft:
    """Count the tests that hold. Each one that does changes what the next one looks at."""
    flags = kind == "boolean_flag"
    arguments = {
        _parameter(names, kind): _argument(rng, kind) for _ in range(depth if flags else 1)
    }
    tested = list(arguments) if flags else list(arguments) * depth
    counter = names.one(pools.VARIABLES)
    body, state, count = [f"{counter} = 0"], dict(arguments), 0
    for parameter, following in zip(tested, [*tested[1:], None], strict=True):
        holds = rng.random() < 0.5
        test = _condition(rng, kind, parameter, state[parameter], holds)
        statements = [f"{counter} = {counter} + 1"]
        count += holds
        if following and flags:
            statements.append(f"{following} = not {following}")
            state[following] ^= holds
        elif following:
            change = rng.choice([-1, 1]) * rng.randint(1, 5)
            statements.append(f"{following} = {shifted(following, change)}")
            state[following] += change * holds
        body.append(block(f"if {test}", *statements))
    return arguments, [*body, f"return {counter}"], count
