import re
from functools import cache

import polars as pl
import pytest

from brewlens.benchmark.counterfactuals import (
    SCHEMA,
    Twins,
    counterfactual_pairs,
    find_twins,
    twin_counts,
)
from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.protocol import Program, Prompt, TaskGenerator
from brewlens.benchmark.sampling import generate
from brewlens.benchmark.variants import Variants
from brewlens.core.task import DIGITS, Task

NUMBER = re.compile(r"\b\d+\b")


def executed(prompt):
    """Plain Python, on the whole prompt: its question is a comment."""
    scope = {}
    exec(prompt, scope)
    return str(scope[prompt.split()[-3]])


def differences(a, b):
    assert NUMBER.split(a) == NUMBER.split(b)
    numbers = zip(NUMBER.finditer(a), NUMBER.finditer(b), strict=True)
    changed = [(x, y) for x, y in numbers if x[0] != y[0]]
    assert all(x.span() == y.span() for x, y in changed)
    return [x.span() for x, _ in changed]


@cache
def benchmark(name):
    task, examples = generate(CUE_BENCH[name], 2, 7)
    return task, examples, counterfactual_pairs(task, examples, execute=True, seed=0)


@pytest.mark.parametrize("name", CUE_BENCH)
def test_every_twin_is_what_its_kind_says(name):
    _, examples, pairs = benchmark(name)
    assert set(pairs["kind"]) == {"literal", "swap"}
    assert set(pairs["id"]) <= set(examples.filter(residual=False)["id"])
    for pair in pairs.iter_rows(named=True):
        prompt, twin = pair["prompt"], pair["counterfactual"]
        assert executed(prompt) == pair["answer"] != executed(twin)
        assert executed(twin) == pair["counterfactual_answer"] in DIGITS
        spans = [(pair["start"], pair["end"]), (pair["other_start"], pair["other_end"])]
        assert differences(prompt, twin) == spans[: 2 if pair["kind"] == "swap" else 1]
        if pair["kind"] == "swap":
            assert sorted(NUMBER.findall(prompt)) == sorted(NUMBER.findall(twin))
        if pair["inert"]:
            assert executed(pair["inert"]) == pair["answer"]
            assert len(differences(prompt, pair["inert"])) == 1
        if pair["redrawn"]:
            assert pair["redrawn"] != twin
            assert executed(pair["redrawn"]) == pair["redrawn_answer"] != pair["answer"]
            assert len(differences(prompt, pair["redrawn"])) == 1


def answers_after_one_change(prompt):
    for number in NUMBER.finditer(prompt):
        for value in range(10) if len(number[0]) == 1 else range(10, 100):
            if str(value) != number[0]:
                yield executed(f"{prompt[: number.start()]}{value}{prompt[number.end() :]}")


@pytest.mark.parametrize("name", ["computing", "loop"])
def test_a_twin_is_missing_only_where_brute_force_finds_none(name):
    _, examples, pairs = benchmark(name)
    literal = pairs.filter(kind="literal")
    scored = examples.filter(residual=False)
    possible = {
        key: set(answers_after_one_change(prompt)) & set(DIGITS)
        for key, prompt in scored["id", "prompt"].rows()
    }
    changeable = {key for key, answer in scored["id", "answer"].rows() if possible[key] - {answer}}
    assert set(literal["id"]) == changeable
    for key, answer, inert in literal["id", "answer", "inert"].rows():
        assert (inert is not None) == (answer in possible[key])
    assert twin_counts(examples, pairs)["without_literal"] == 54 - len(changeable)


def test_twins_follow_the_seed_and_no_other_program():
    task, examples, pairs = benchmark("conditional")
    some = examples[::-3]
    again = counterfactual_pairs(task, some, execute=True, seed=0)
    assert again.sort("id", "kind").equals(pairs.join(some, "id", how="semi").sort("id", "kind"))
    assert not counterfactual_pairs(task, some, execute=True, seed=1).equals(again)


def test_each_deciding_literal_is_as_likely_as_the_next():
    # The 1 has nine changes that give another digit, the 8 has eight and the 7 only two.
    program = Program("x = 1 if 8 > 7 else 0", "x", 1)
    starts = [
        find_twins(program, DIGITS, str(seed)).literal.literals[0].start for seed in range(300)
    ]
    counts = pl.Series(starts).value_counts()["count"]
    assert len(counts) == 3
    assert counts.min() > 75


RUNAWAYS = {
    "loop": ("n = 8\nwhile n != 0:\n    n -= 2\nx = n", "8", 9),
    "caught": ("n = 8\nwhile n:\n try:\n  while n: n -= 2\n except:\n  pass\nx = n", "8", 9),
    "recursion": ("f = lambda n: 0 if n < 2 else f(n - 1) + f(n - 2)\nx = f(10)", "10", 99),
    "comprehension": ("r = range(10)\nx = len([0 for a in r for b in r for c in r])", "10", 99),
    "tower": ("x = 3 ** 2 ** 2 ** 1 % 7", "1", 9),
    "tower in place": ("x = 3\nx **= 2 ** 2 ** 1", "1", 9),
    "pow": ("x = pow(3, 2 ** 2 ** 1)", "1", 9),
    "shift": ("x = 2 << 2 ** 10", "10", 39),
    "range": ("x = sum(range(10 ** 11 // 10 ** (2 * 5)))", "5", 0),
    "list": ("x = len([0] * 99 ** 1)", "1", 6),
    "squaring": ("x = 3\nfor i in range(10):\n    x = x * x\nx %= 7", "10", 99),
    "doubling": ("s = [0]\nfor i in range(10):\n    s.extend(s)\nx = len(s)", "10", 99),
    "error": ("x = 8 // 2", "2", 0),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_change_that_raises_or_runs_away_is_no_twin(name):
    code, text, value = RUNAWAYS[name]
    program, scope = Variants(code, "x"), {}
    exec(code, scope)
    literal = [literal for literal in program.literals if literal.text == text][-1]
    assert program.run({literal: value}) is None
    assert program.run({}) == program.answer == str(scope["x"])


def test_only_real_literals_change():
    code = """def f1(v):  # é 5
    "7"
    match v:
        case 9: return f"{8}"
        case _: return v
é = "é"; x = f1(3)"""
    twins = find_twins(Program(code, "x", 3), DIGITS, "0")
    (literal,) = twins.literal.literals
    assert (literal.start, literal.end) == (len(code) - 2, len(code) - 1)
    assert twins.swap is twins.inert is None


def test_words_change_where_no_number_does():
    colours = Program("a = 'red'\nb = 'green'\nn = 1\nx = a", "x", "red")
    twins = find_twins(colours, ["red", "blue"], "0")
    assert twins.literal.code == colours.code.replace("red", "blue")
    assert twins.inert.code.startswith("a = 'red'\nb = '")
    assert twins.redrawn is twins.swap is None
    assert find_twins(colours, ["red", "green"], "0").swap.code.startswith("a = 'green'\nb = 'red'")
    flag = find_twins(Program("x = not True", "x", "False"), ["True", "False"], "0")
    assert flag.literal[:2] == ("x = not False", "True")
    assert find_twins(Program("x = len([])", "x", 0), DIGITS, "0") == Twins()


def test_prompts_have_no_twins():
    generator = TaskGenerator(Task("mine", "Mine"), lambda rng, residual: Prompt("x = 1\nx?", 1))
    task, examples = generate(generator, 3, 0)
    pairs = counterfactual_pairs(task, examples, execute=True, seed=0)
    assert (pairs.height, pairs.schema) == (0, SCHEMA)
    assert twin_counts(examples, pairs)["without_any"] == 3
