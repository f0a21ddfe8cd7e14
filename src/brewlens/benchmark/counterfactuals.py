"""A task's minimal pairs: the rows of `counterfactuals/{task}.parquet`.

A program's counterfactual twin is the same program with one literal changed, or two exchanged.
"""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from random import Random
from typing import Any, NamedTuple

import polars as pl

from brewlens.benchmark.execution import verify
from brewlens.benchmark.protocol import Program
from brewlens.benchmark.variants import Literal, Variants
from brewlens.core.errors import BrewlensError
from brewlens.core.sequences import shared_length
from brewlens.core.task import Task

SCHEMA = pl.Schema(
    dict.fromkeys(
        ("id", "kind", "prompt", "answer", "counterfactual", "counterfactual_answer"), pl.String()
    )
    # The characters of `prompt` that change, and the second literal of a swap.
    | dict.fromkeys(("start", "end", "other_start", "other_end"), pl.Int64())
    # Beside a literal twin: a prompt whose change leaves the answer alone, and another twin.
    | dict.fromkeys(("inert", "redrawn", "redrawn_answer"), pl.String())
)
#: `given` is a pair that a data set brought.
KINDS = ("literal", "swap", "given")
#: Values tried for one literal, which is all of them up to two digits; and exchanges tried.
MAX_VALUES, MAX_SWAPS = 100, 1_000

_NUMBER = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]*)?")
#: Literal -> its new source text.
_Change = dict[Literal, str]
_Row = dict[str, Any]


class Twin(NamedTuple):
    code: str
    answer: str
    #: What was changed, in the order of the original code.
    literals: list[Literal]


class Twins(NamedTuple):
    """A program's counterfactual twins. Each is None where the program has none of its kind."""

    literal: Twin | None = None
    #: Another literal twin, drawn in the same way.
    redrawn: Twin | None = None
    #: A changed literal of the same sort that leaves the answer alone.
    inert: Twin | None = None
    swap: Twin | None = None


def counterfactual_pairs(
    task: Task, examples: pl.DataFrame, *, execute: bool, seed: int
) -> pl.DataFrame:
    """Every pair of every example that is not residual. Answers are bare, as in `examples`.

    `execute` is for generators' programs only. A program's twins depend on `seed`, its id and its
    code, and on no other example.
    """
    pairs: list[dict[str, Any]] = []
    for example in examples.filter(~pl.col("residual")).iter_rows(named=True):
        own = {name: example[name] for name in ("id", "prompt", "answer")}
        # Twins that are found by execution come with their controls, so they are preferred.
        if execute and example["code"] is not None and example["code"] in example["prompt"]:
            pairs += (own | pair for pair in _generated(example, task, seed))
        elif example.get("counterfactual_answer") is not None:
            pairs.append(own | _given(example))
    return pl.DataFrame(pairs, schema=SCHEMA)


def twin_counts(examples: pl.DataFrame, pairs: pl.DataFrame) -> dict[str, int]:
    """How many examples have a pair of each kind, and how many none. Residual ones aside."""
    programs = examples.filter(~pl.col("residual")).height
    counts = {kind: pairs.filter(kind=kind).height for kind in KINDS}
    return {
        "programs": programs,
        **counts,
        "inert": pairs["inert"].count(),
        "without_literal": programs - counts["literal"],
        "without_swap": programs - counts["swap"],
        "without_any": programs - pairs["id"].n_unique(),
    }


def _given(example: Mapping[str, Any]) -> _Row:
    prompt, twin = example["prompt"], example["counterfactual"]
    start = shared_length([prompt, twin])
    shared_end = shared_length([prompt[start:][::-1], twin[start:][::-1]])
    return {
        "kind": "given",
        "counterfactual": twin,
        "counterfactual_answer": example["counterfactual_answer"],
        "start": start,
        "end": len(prompt) - shared_end,
    }


def _generated(example: Mapping[str, Any], task: Task, seed: int) -> Iterator[_Row]:
    code = example["code"]
    before, _, after = example["prompt"].partition(code)
    program = Program(code, example["result_var"], example["answer"])
    twins = find_twins(program, task.answers, f"{seed}/{example['id']}")

    def prompt(twin: Twin | None) -> str | None:
        return None if twin is None else before + twin.code + after

    def pair(kind: str, twin: Twin) -> _Row:
        span = (
            len(before) + at for literal in twin.literals for at in (literal.start, literal.end)
        )
        return {
            "kind": kind,
            "counterfactual": prompt(twin),
            "counterfactual_answer": twin.answer,
            **dict(zip(("start", "end", "other_start", "other_end"), span, strict=False)),
        }

    if twins.literal:
        yield pair("literal", twins.literal) | {
            "inert": prompt(twins.inert),
            "redrawn": prompt(twins.redrawn),
            "redrawn_answer": twins.redrawn and twins.redrawn.answer,
        }
    if twins.swap:
        yield pair("swap", twins.swap)


def find_twins(original: Program, answers: Collection[str], seed: str) -> Twins:
    """Find twins by executing the program, which must come from a generator, never a data file.

    The literal is drawn evenly from those that can change the answer, and then its value. Numbers
    keep their count of digits. Strings and truth values, which may change the prompt's length,
    are touched only where no number gives a twin.

    >>> twins = find_twins(Program("a, b = 1, 2\\nx = a", "x", 1), ["1", "2"], seed="0")
    >>> twins.literal.code, twins.swap.code
    ('a, b = 2, 2\\nx = a', 'a, b = 2, 1\\nx = a')
    """
    code, result_var, same = original.code, original.result_var, str(original.answer)
    program = Variants(code, result_var)
    if program.answer != same:
        return Twins()
    others = set(answers) - {same}
    numbers = [literal for literal in program.literals if _NUMBER.fullmatch(literal.text)]
    words = [literal for literal in program.literals if isinstance(literal.value, str | bool)]
    tried: dict[tuple[tuple[Literal, str], ...], str | None] = {}
    rng = Random(seed)

    def first(changes: Iterable[_Change], wanted: set[str], but: str = code) -> Twin | None:
        for change in changes:
            if (key := tuple(change.items())) not in tried:
                tried[key] = program.run({old: _value(new) for old, new in change.items()})
            answer = tried[key]
            if answer not in wanted or (changed := _written(code, change)) == but:
                continue
            # The text that the model will read is run too, now that it is known to end.
            with suppress(BrewlensError):  # Then it is no twin.
                verify(Program(changed, result_var, answer))
                return Twin(changed, answer, sorted(change))
        return None

    for literals in (numbers, words):
        if literal := first(_single_changes(literals, answers, rng), others):
            return Twins(
                literal,
                redrawn=first(_single_changes(literals, answers, rng), others, but=literal.code),
                inert=first(_single_changes(literals, answers, rng), {same}),
                swap=first(_swaps(literals, rng), others),
            )
    return Twins(swap=first(_swaps(numbers, rng), others) or first(_swaps(words, rng), others))


def _single_changes(
    literals: list[Literal], answers: Collection[str], rng: Random
) -> Iterator[_Change]:
    for literal in rng.sample(literals, len(literals)):
        for text in _replacements(literal, literals, answers, rng):
            if text != literal.text:
                yield {literal: text}


def _replacements(
    literal: Literal, peers: list[Literal], answers: Collection[str], rng: Random
) -> Iterable[str]:
    if number := _NUMBER.fullmatch(literal.text):
        digits, fraction = len(number[1]), number[2] or ""
        low, high = 10 ** (digits - 1) if digits > 1 else 0, 10**digits
        if high - low <= MAX_VALUES:
            drawn = rng.sample(range(low, high), high - low)
        else:
            drawn = [rng.randrange(low, high) for _ in range(MAX_VALUES)]
        return (f"{value}{fraction}" for value in drawn)
    if isinstance(literal.value, bool):
        return [str(not literal.value)]
    texts = [peer.text for peer in peers if isinstance(peer.value, str)]
    if literal.value in answers:
        # In the literal's own quotes, so that nothing else changes.
        quote = literal.text[-1]
        texts += [quote + answer + quote for answer in answers if answer.isalnum()]
    texts = [text for text in dict.fromkeys(texts) if _value(text) != literal.value]
    return rng.sample(texts, min(len(texts), MAX_VALUES))


def _swaps(literals: list[Literal], rng: Random) -> Iterator[_Change]:
    """Exchanges of two literals. Numbers have one width, so the tokens between stay in place."""
    pairs = [
        (a, b)
        for a, b in combinations(literals, 2)
        if a.value != b.value and type(a.value) is type(b.value)
        if isinstance(a.value, str | bool) or len(a.text) == len(b.text)
    ]
    return ({a: b.text, b: a.text} for a, b in rng.sample(pairs, min(len(pairs), MAX_SWAPS)))


@lru_cache(maxsize=4096)
def _value(text: str) -> object:
    # In brackets, since a string may be written as several, over several lines.
    return ast.literal_eval(f"({text})")


def _written(code: str, change: _Change) -> str:
    for literal in sorted(change, reverse=True):
        code = code[: literal.start] + change[literal] + code[literal.end :]
    return code
