import json
from pathlib import Path

import polars as pl
import pytest
from scipy import stats

from brewlens.benchmark.cruxeval.items import BUILT_IN_TEMPLATE, select_items
from brewlens.benchmark.cruxeval.scores import accuracy, graded, prediction, verdict
from brewlens.core.errors import BrewlensError
from brewlens.stages.cruxeval import against_resolved

CRUXEVAL = Path(__file__).parents[3] / "shared/data/cruxeval/cruxeval.jsonl"


def write_items(path, count=10, **changes):
    items = [
        {"id": f"s{i}", "code": "def f(x):\n    return {input}", "input": f"{i}", "output": f"{i}"}
        for i in range(count)
    ]
    items[-1] |= changes
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


@pytest.mark.parametrize(
    ("completion", "expected", "result"),
    [
        ("assert f(1) == [1,2]\n", "[1, 2]", "correct"),
        ('assert f(1) == "a"', "'a'", "correct"),
        ("assert f(1) == {2: 0, 1: 0}  # sorted", "{1: 0, 2: 0}", "correct"),
        ("assert f('a == b') == 'c == d'", "'c == d'", "correct"),
        ("assert f(lambda x: x == 1) == True", "True", "correct"),
        ("assert f([1) == 3", "3", "correct"),
        ("assert f(1) == '\\d'", "'\\\\d'", "correct"),
        ("None", "None", "correct"),
        ("assert f(1) == (1, 2)", "[1, 2]", "wrong"),
        ("assert f(1) == '1'", "1", "wrong"),
        ("assert f(1) == ??", "1", "placeholder"),
        ("assert f(1) == 1 + 1", "2", "non_literal"),
        ("assert f(1) == f(1)", "1", "non_literal"),
        ("assert f(1) == {[]: 1}", "1", "non_literal"),
        ("assert f(1) == " + "[" * 500, "1", "non_literal"),
        ("\0", "1", "non_literal"),
        ("", "None", "non_literal"),
    ],
    ids=lambda text: repr(text)[:40],
)
def test_verdicts(completion, expected, result):
    assert verdict(prediction(completion), expected) == result


def test_an_answer_is_never_executed(tmp_path):
    marker = tmp_path / "ran"
    assert verdict(prediction(f"assert f(1) == open({str(marker)!r}, 'w')"), "1") == "non_literal"
    assert not marker.exists()


def test_accuracy_of_a_hand_worked_case():
    completions = pl.DataFrame(
        {
            "model": ["a"] * 5 + ["copier"] * 2,
            "completion": ["x == 1", "x == 1", "x == 2", "x == ??", "x == [", "??", "??"],
            "expected": "1",
            "ending": ["stop"] * 4 + ["length", "stop", "stop"],
        }
    )
    a, copier = accuracy(graded(completions)).iter_rows(named=True)
    rates = "accuracy placeholder_rate non_literal_rate truncated_rate accuracy_given_literal"
    assert [a[name] for name in rates.split()] == pytest.approx([0.4, 0.2, 0.2, 0.2, 2 / 3])
    assert (a["ci_low"], a["ci_high"]) == pytest.approx((0.1176, 0.7693), abs=1e-4)
    assert (copier["accuracy"], copier["accuracy_given_literal"]) == (0, None)
    assert copier["ci_high"] > 0.5


def test_rank_correlation_with_resolved():
    accuracies = pl.DataFrame({"model": [*"abcd", "extra"], "accuracy": [0.1, 0.3, 0.2, 0.4, 0.9]})
    outcomes = pl.DataFrame(
        {"model": model, "outcome": outcome}
        for resolved, model in enumerate("abcd")
        for outcome in ["resolved"] * resolved + ["unresolved"] * (4 - resolved) + ["no_brewing"]
    )
    table = against_resolved(accuracies, outcomes)
    assert table["resolved"].to_list() == [0, 0.25, 0.5, 0.75]
    expected = stats.spearmanr(table["accuracy"], table["resolved"]).statistic
    assert table["spearman_rho"][0] == pytest.approx(expected)
    assert table["spearman_p"][0] == pytest.approx(8 / 24)  # Orders of four with |rho| >= 0.8.
    few = against_resolved(accuracies.head(2), outcomes)
    assert few.select("n_models", "spearman_rho").row(0) == (2, None)


def test_the_subset_follows_the_seed(tmp_path):
    data = write_items(tmp_path / "items.jsonl", 40)
    first, again, other = (select_items(data, BUILT_IN_TEMPLATE, 8, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert first["id"].n_unique() == 8
    assert set(first["id"]) != set(other["id"])
    assert first["prompt"][0].endswith(f"f({first['input'][0]}) == ??\n[/PYTHON]\n[ANSWER]\n")


def test_an_own_template_keeps_other_braces(tmp_path):
    template, data = tmp_path / "mine.txt", write_items(tmp_path / "items.jsonl", 1)
    template.write_bytes(b"{1: 2}\r\n{code}\r\nf({input})")
    (prompt,) = select_items(data, template, 200, 0)["prompt"]
    assert prompt == "{1: 2}\ndef f(x):\n    return {input}\nf(0)"
    template.write_text("{code}")
    with pytest.raises(BrewlensError, match="needs both"):
        select_items(data, template, 1, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"output": "f(1)"}, "literal"), ({"input": None}, "`input`"), ({"id": "s0"}, "duplicate")],
)
def test_bad_items_are_refused_by_row(tmp_path, change, message):
    with pytest.raises(BrewlensError, match=f"row 10: .*{message}"):
        select_items(write_items(tmp_path / "items.jsonl", **change), BUILT_IN_TEMPLATE, 3, 0)


@pytest.mark.skipif(not CRUXEVAL.exists(), reason="CRUXEval is not under ../shared/data")
def test_every_true_assertion_of_cruxeval_is_graded_correct():
    items = select_items(CRUXEVAL, BUILT_IN_TEMPLATE, 800, 0).select("input", "output").rows()
    assert len(items) == 800
    for given, output in items:
        assert verdict(prediction(f"assert f({given}) == {output}\n"), output) == "correct"
        assert verdict(prediction(f"assert f({given}) == ??\n"), output) == "placeholder"
