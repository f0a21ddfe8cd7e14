"""Probes and baselines over a row's own choices, and when they cannot apply."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from synthetic_kinds import rows_of

from brewlens.analysis.baselines import baseline_predictions
from brewlens.core.task import Task
from brewlens.lenses.classes import Classes, why_unlearnable

TASK = Task("task", "Task", (), kind="choices", most_choices=3)


def test_class_probabilities_go_to_each_rows_own_choices():
    rows = rows_of([["c", "a", "new"], ["b", "c"], ["new", "newer"]], [0, 0, 0])
    probs = np.tile(np.float32([0.1, 0.6, 0.3]), (3, 1, 1))
    found = Classes(TASK, ("a", "b", "c")).among_choices(probs, rows)[:, 0]
    np.testing.assert_allclose(found, [[0.75, 0.25, 0, 0], [2 / 3, 1 / 3, 0, 0], [0, 0, 0, 1]])
    # An open answer must also beat the classes that are not among the row's choices.
    found = Classes(replace(TASK, kind="open"), ("a", "b", "c")).among_choices(probs, rows)[:, 0]
    np.testing.assert_allclose(found[:2], [[0.3, 0.1, 0, 0.6], [0.6, 0.3, 0, 0.1]], rtol=1e-6)


@pytest.mark.parametrize(("rare", "reason"), [(4, None), (5, "only 15 of 20 samples")])
def test_probes_need_four_in_five_answers_to_recur(rare, reason):
    answers = [f"rare {k}" for k in range(rare)] + ["yes", "no"] * 10
    rows = pl.DataFrame({"answer": answers[:20], "fold": np.arange(20) % 5, "residual": False})
    found = why_unlearnable(rows)
    assert reason in found if reason else found is None


def predicted(rows):
    folds = rows.select("id", fold=pl.row_index().cast(pl.Int32) % 5)
    return baseline_predictions(TASK, rows, folds)


def test_baselines_choose_among_a_rows_choices():
    lists = [["b", "a"]] * 20 + [["b", "c"]] * 10 + [["a", "c"]] * 5
    found = predicted(rows_of(lists, [1] * 20 + [0] * 10 + [1] * 5))
    assert found["majority"].to_list() == ["a"] * 20 + ["b"] * 10 + ["a"] * 5
    assert found["ngram"].to_list() == ["a"] * 20 + ["b"] * 10 + ["c"] * 5


def test_baselines_do_not_profit_from_a_list_that_puts_the_answer_first():
    rows = rows_of([[f"{row} right", f"{row} wrong"] for row in range(200)], [0] * 200, shown=False)
    found = predicted(rows)
    assert (found["majority"] == rows["answer"]).mean() == pytest.approx(0.5, abs=0.12)
    assert found["ngram", "classes"].unique().rows() == [(None, 0)]
