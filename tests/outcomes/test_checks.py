"""Threshold sweeps against relabelling, and E.9 on a worked case."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from synthetic import TASKS, simulate, simulate_examples

from brewlens.analysis import unexpected
from brewlens.analysis.sweeps import threshold_spreads, threshold_sweeps
from brewlens.core.task import Task
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria


def test_sweeps_equal_relabelling_and_spreads_keep_to_their_window():
    task, criteria = TASKS["computing"], Criteria(misresolved_confidence=0.43)
    rows = simulate_examples(task, 6, np.random.default_rng(0)).filter(residual=False)
    traced = [simulate(task, rows, f"model{seed}", 10 + seed, seed=seed) for seed in (0, 1)]
    sweeps = threshold_sweeps(traced, criteria)
    pooled = sweeps.filter(model="all", task="all")
    for row in pooled.iter_rows(named=True):
        swept = replace(criteria, **{row["threshold"]: row["setting"]})
        outcomes = pl.concat(label_frame(one, swept) for one in traced)["outcome"]
        brewing = outcomes.filter(outcomes != "no_brewing")
        expected = [(brewing == name).mean() for name in OUTCOMES[:-1]]
        expected.append((outcomes == "no_brewing").mean())
        assert [row[f"{name}_pct"] / 100 for name in OUTCOMES] == pytest.approx(expected)
    assert pooled.filter("configured")["setting"].to_list() == [0.43, 0.75, 0.0]
    cut = {"model": "all", "task": "all", "threshold": "misresolved_confidence"}
    low, high = (sweeps.filter(**cut, setting=x)["misresolved_pct"].item() for x in (0.4, 0.6))
    spread = threshold_spreads(sweeps).filter(**cut).select("resolved_pp", "misresolved_pp")
    assert low > high
    assert spread.row(0) == pytest.approx((0, low - high))


@pytest.fixture
def worked():
    """Four easy samples, three right; four hard ones, one right; and one with an FJC."""
    task = Task("t", "T", dimensions={"depth": [1, 2, 3]}, primary_dimension="depth")
    correct = [True, True, True, False, True, False, False, False, True]
    written = [True, True, True, True, False, False, False, False, True]
    examples = pl.DataFrame(
        {
            "id": list("abcdefghi"),
            "depth": [1] * 4 + [3] * 5,
            "code": ["x = 7" if there else '"""7."""\nx7 = 3 + 4  # 7' for there in written],
            "prompt": "7",
            "question": "",
            "answer": "7",
        }
    )
    outcomes = examples.select("id", model=pl.lit("m"), task=pl.lit("t")).with_columns(
        correct=pl.Series(correct),
        fjc=pl.Series([None] * 8 + [2]),
        fpcl=pl.Series([0] * 7 + [None, 0]),
        csd_last_correct=pl.Series([True] + [False] * 6 + [True, True]),
    )
    return outcomes, {"t": (task, examples)}


def test_accuracy_by_difficulty(worked):
    found = unexpected.by_difficulty(*worked)
    assert found["n", "accuracy_pct"].rows() == [(4, 75), (0, None), (4, 25)]
    # Every cell expects 2 and is 1 away.
    assert found["chi_squared", "p"].row(0) == pytest.approx((2, 0.1573), abs=1e-4)


def test_answer_literals(worked):
    found = unexpected.by_literal(*worked).filter(task="t").drop("model", "task", "indicator")
    # Fisher's tea-tasting table, two-sided.
    assert found.row(0) == pytest.approx((4, 4, 75, 25, 50, 34 / 70))


def test_lens_indicators(worked):
    found = unexpected.by_lenses(worked[0]).filter(task="all")
    assert found["indicator", "correct_pct", "incorrect_pct"].rows() == [
        ("fpcl_exists", 100, 75),
        ("csd_last_correct", 25, 25),
        ("fpcl_exists_and_csd_last_correct", 25, 0),
        ("no_brewing", 0, 25),
    ]


def test_no_sample_without_an_fjc_gives_blanks(worked):
    outcomes, benchmark = worked[0].with_columns(fjc=1), worked[1]
    assert unexpected.by_difficulty(outcomes, benchmark)["n", "p"].rows() == [(0, None)] * 3
    found = unexpected.by_literal(outcomes, benchmark)
    assert found["n_correct", "fisher_p"].rows() == [(0, None)] * 2


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("f(x3, 30, 0.3, 3.5)", "3", False),
        ("[1,3]", "3", True),
        ("It is 3.", "3", True),
        ("ab", ".", False),
    ],
)
def test_a_literal_stands_alone(text, answer, expected):
    assert unexpected.has_literal(text, answer) is expected
