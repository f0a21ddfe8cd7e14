"""Value Tracking: a value passes unchanged through calls, containers or methods (C.3.1)."""

from collections.abc import Callable
from random import Random

from brewlens.benchmark import names as pools
from brewlens.benchmark.names import Names
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.snippets import block, call, define, listed, program

#: Draws a number for each distractor, from the answer's range, so that none stands out.
_Decoys = Callable[[], list[int]]


def draw(
    rng: Random, residual: bool, mechanism: str, depth: int, distractors: int, max_answer: int = 9
) -> Program:
    names = Names(rng)
    value = rng.randint(10, 99) if residual else rng.randint(0, max_answer)

    def decoys() -> list[int]:
        return [rng.randint(0, max_answer) for _ in range(distractors)]

    definitions, expression = _MECHANISMS[mechanism](rng, names, value, depth, distractors, decoys)
    return program(names, definitions, expression, value)


def _function_chain(
    rng: Random, names: Names, value: int, depth: int, distractors: int, decoys: _Decoys
) -> tuple[list[str], str]:
    definitions, inner = [], None
    for _ in range(depth):
        name, parameter = names.one(pools.FUNCTIONS), names.one(pools.PARAMETERS)
        passed = call(inner, parameter, *decoys()) if inner else parameter
        unused = names.many(pools.DISTRACTORS, distractors)
        body = _relay(rng, names, parameter, passed)
        definitions.append(define(name, [parameter, *unused], *body))
        inner = name
    return definitions, call(name, value, *decoys())


def _relay(rng: Random, names: Names, parameter: str, passed: str) -> list[str]:
    """A function body that returns `passed`, in one of four styles."""
    match rng.choice(["plain", "temporary", "harmless_call", "idle_guard"]):
        case "temporary":
            temporary = names.one(pools.VARIABLES)
            return [f"{temporary} = {passed}", f"return {temporary}"]
        case "harmless_call":
            return [call(rng.choice(["str", "repr", "type"]), parameter), f"return {passed}"]
        case "idle_guard":
            never = rng.choice(["is None", "< 0"])
            return [block(f"if {parameter} {never}", "return None"), f"return {passed}"]
    return [f"return {passed}"]


def _container(
    rng: Random, names: Names, value: int, depth: int, distractors: int, decoys: _Decoys
) -> tuple[list[str], str]:
    pack, unpack = names.many(pools.FUNCTIONS, 2)
    item, box = names.many(pools.PARAMETERS, 2)
    packed, path = item, ""
    for _ in range(depth):
        fields = [str(number) for number in decoys()]
        position = rng.randint(0, distractors)
        fields.insert(position, packed)
        if rng.random() < 0.5:
            packed, path = f"[{listed(fields)}]", f"[{position}]{path}"
        else:
            keys = [f'"{key}"' for key in names.many(pools.KEYS, len(fields))]
            pairs = (f"{key}: {field}" for key, field in zip(keys, fields, strict=True))
            packed, path = f"{{{listed(pairs)}}}", f"[{keys[position]}]{path}"
    definitions = [
        define(pack, [item], f"return {packed}"),
        define(unpack, [box], f"return {box}{path}"),
    ]
    return definitions, call(unpack, call(pack, value))


def _method_chain(
    rng: Random, names: Names, value: int, depth: int, distractors: int, decoys: _Decoys
) -> tuple[list[str], str]:
    def unused(default: object) -> list[str]:
        return [f"{name}={default}" for name in names.many(pools.DISTRACTORS, distractors)]

    name, field = names.one(pools.CLASSES), names.one(pools.PARAMETERS)
    *links, last = names.many(pools.METHODS, depth + 1)
    returned = rng.choice(["self", call(name, f"self.{field}")])
    methods = [
        define("__init__", ["self", field, *unused(None)], f"self.{field} = {field}"),
        *(define(link, ["self", *unused(0)], f"return {returned}") for link in links),
        define(last, ["self"], f"return self.{field}"),
    ]
    calls = [
        call(name, value, *decoys()),
        *(call(link, *decoys()) for link in links),
        call(last),
    ]
    return [block(f"class {name}", *methods)], ".".join(calls)


_MECHANISMS = {
    "function_chain": _function_chain,
    "container": _container,
    "method_chain": _method_chain,
}
