"""Run a generated program with other values for its literals, within limits on time and size.

The program is compiled once, with each literal as a variable, so a trial costs microseconds. The
limits count steps and sizes, not seconds, so the result is the same on every machine. They catch
what a changed number does by accident; they are no sandbox.
"""

import ast
import sys
from collections.abc import Callable, Mapping
from copy import copy
from operator import lshift, mul
from typing import Any, NamedTuple

from brewlens.benchmark.execution import BUILTINS

#: Loop turns and calls: for the program as it was drawn, and for a variant beyond ten times that.
MAX_STEPS, SPARE_STEPS = 100_000, 500
#: Bytes of one value, and items of a range.
MAX_SIZE = 1_000_000

_GROWING: dict[str, Callable[[Any, Any], Any]] = {"Mult": mul, "Pow": pow, "LShift": lshift}
# A value that doubles at every step stays small for this many.
_UNWATCHED_STEPS = 12
_PLACE: dict[str, Any] = {"lineno": 1, "col_offset": 0}


class Literal(NamedTuple):
    """A number, string or truth value, and its span of characters in the code."""

    start: int
    end: int
    text: str
    value: object


class _PastLimit(BaseException):
    """Stops a program at a limit. It is no Exception, which the program might catch."""


class Variants:
    def __init__(self, code: str, result_var: str) -> None:
        instrumented = _Instrumented(code)
        self.literals = sorted(instrumented.names, key=lambda literal: literal.start)
        self._names = instrumented.names
        self._compiled = compile(instrumented.tree, "<program>", "exec")
        self._result_var = result_var
        self._scope = {name: literal.value for literal, name in self._names.items()} | {
            "__builtins__": _LIMITED_BUILTINS,
            "__name__": "sample",
            "#step": self._step,
            "#operand": _operand,
            "#apply": _apply,
        }
        self._steps, self._limit = 0, MAX_STEPS
        #: The unchanged program's answer; None if even that is past the limits.
        self.answer = self.run({})
        self._limit = 10 * self._steps + SPARE_STEPS

    def run(self, changes: Mapping[Literal, object]) -> str | None:
        """The answer with these values; None if the program raises or passes a limit."""
        scope = self._scope | {self._names[literal]: value for literal, value in changes.items()}
        self._steps = 0
        try:
            exec(self._compiled, scope)
            answer = str(scope[self._result_var])
        except (Exception, _PastLimit):  # noqa: BLE001 - whatever it raises, it has no answer.
            return None
        return answer if self._steps <= self._limit else None

    def _step(self) -> bool:
        self._steps += 1
        if self._steps > _UNWATCHED_STEPS:
            values = sys._getframe(1).f_locals.values()
            if self._steps > self._limit or max(map(sys.getsizeof, values), default=0) > MAX_SIZE:
                self._steps = self._limit + 1  # So that a bare `except` cannot carry on.
                raise _PastLimit
        return True


def _operand(operator: str, left: Any, right: Any) -> Any:
    """The right operand, unless the result would be huge. One operation cannot be interrupted."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length()
        size = {"Mult": bits + right.bit_length(), "Pow": (bits - 1) * right, "LShift": right}
        if size[operator] > MAX_SIZE:
            raise _PastLimit
    elif operator == "Mult":
        items, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(items, str | list | tuple) and len(items) * times > MAX_SIZE:
            raise _PastLimit
    return right


def _apply(operator: str, left: Any, right: Any) -> Any:
    return _GROWING[operator](left, _operand(operator, left, right))


def _range(*bounds: int) -> range:
    if len(numbers := range(*bounds)) > MAX_SIZE:
        raise _PastLimit
    return numbers


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return pow(base, _operand("Pow", base, exp) if mod is None else exp, mod)


_LIMITED_BUILTINS = BUILTINS | {"range": _range, "pow": _pow}


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load(), **_PLACE)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_name(name), list(arguments), [], **_PLACE)


class _Instrumented:
    """The tree with literals as variables, and checks. Names with # cannot be the program's own."""

    def __init__(self, code: str) -> None:
        self.names: dict[Literal, str] = {}
        self._code = code
        self._lines = code.encode().splitlines(keepends=True)
        self._starts = [0]
        for line in self._lines:
            self._starts.append(self._starts[-1] + len(line.decode()))
        self.tree = self._rewritten(ast.parse(code), free=True)

    def _rewritten(self, node: Any, free: bool) -> Any:
        """The node with its checks. Literals become variables where `free`: not in f-strings."""
        if isinstance(node, ast.Constant):
            return self._variable(node) if free else node
        if not isinstance(node, ast.AST) or isinstance(node, ast.Name | ast.pattern):
            return node
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return node  # A docstring.
        free = free and not isinstance(node, ast.JoinedStr)
        for field in node._fields:
            child = getattr(node, field, None)
            if isinstance(child, list):
                child[:] = [self._rewritten(item, free) for item in child]
            elif isinstance(child, ast.AST):
                setattr(node, field, self._rewritten(child, free))
        return _checked(node)

    def _variable(self, node: Any) -> ast.expr:
        if not isinstance(node.value, int | float | str):
            return node
        start = self._offset(node.lineno, node.col_offset)
        end = self._offset(node.end_lineno, node.end_col_offset)
        literal = Literal(start, end, self._code[start:end], node.value)
        return _name(self.names.setdefault(literal, f"#{len(self.names)}"))

    def _offset(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1][:byte].decode())


def _checked(node: ast.AST) -> ast.AST:
    match node:
        case ast.For() | ast.While() | ast.FunctionDef():
            node.body.insert(0, ast.Expr(_call("#step"), **_PLACE))
        case ast.comprehension():
            node.ifs.insert(0, _call("#step"))
        case ast.Lambda():
            node.body = ast.BoolOp(ast.And(), [_call("#step"), node.body], **_PLACE)
        case ast.BinOp() if type(node.op).__name__ in _GROWING:
            operator = ast.Constant(type(node.op).__name__, **_PLACE)
            return _call("#apply", operator, node.left, node.right)
        case ast.AugAssign() if type(node.op).__name__ in _GROWING:
            operator, left = ast.Constant(type(node.op).__name__, **_PLACE), copy(node.target)
            left.ctx = ast.Load()
            node.value = _call("#operand", operator, left, node.value)
    return node
