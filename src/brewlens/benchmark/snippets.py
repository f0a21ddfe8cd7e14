"""Small pieces of Python source, shared by the families."""

from collections.abc import Iterable
from textwrap import indent

from brewlens.benchmark.names import VARIABLES, Names
from brewlens.benchmark.protocol import Program


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def call(function: str, *arguments: object) -> str:
    return f"{function}({listed(arguments)})"


def block(header: str, *body: str) -> str:
    return f"{header}:\n" + indent("\n".join(body), "    ")


def define(name: str, parameters: Iterable[str], *body: str) -> str:
    return block(f"def {call(name, *parameters)}", *body)


def shifted(expression: str, amount: int) -> str:
    return f"{expression} {'-' if amount < 0 else '+'} {abs(amount)}"


def program(names: Names, definitions: Iterable[str], expression: str, answer: int) -> Program:
    """The definitions, then `expression` assigned to a fresh result variable."""
    result = names.one(VARIABLES)
    return Program("\n\n".join([*definitions, f"{result} = {expression}"]), result, answer)
