import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

from brewlens.analysis.detection.roc import auc_with_interval, aucs, best_f1, youden_threshold


@pytest.mark.parametrize("seed", range(3))
def test_aucs_with_ties_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, sides = rng.integers(6, size=80) / 2, rng.integers(-1, 2, (4, 80), dtype=np.int8)
    expected = [roc_auc_score(row[row != 0] > 0, scores[row != 0]) for row in sides]
    assert aucs(scores, sides) == pytest.approx(expected)
    positive = sides[0] > 0
    found = auc_with_interval(scores, positive, np.arange(80))
    assert found["auc"] == pytest.approx(roc_auc_score(positive, scores))
    every_f1 = [f1_score(positive, scores >= cut) for cut in np.unique(scores)]
    assert best_f1(scores, positive) == pytest.approx(max(every_f1))


def test_a_draw_that_lacks_a_class_has_no_auc():
    assert np.isnan(aucs(np.arange(2.0), np.int8([[1, 0], [-1, -1]]))).all()


def test_intervals_cover_at_their_rate_although_programs_repeat():
    rng, truth = np.random.default_rng(0), stats.norm.cdf(1 / np.sqrt(2))
    programs = np.arange(100).repeat(6)
    covered = []
    for _ in range(400):
        positive = (rng.random(100) < 0.3)[programs]
        scores = positive + 0.96 * rng.normal(size=100)[programs] + 0.28 * rng.normal(size=600)
        both = (auc_with_interval(scores, positive, by) for by in (programs, np.arange(600)))
        covered.append([found["low"] < truth < found["high"] for found in both])
    by_program, by_sample = np.mean(covered, axis=0)
    assert 0.92 < by_program < 0.99
    assert by_sample < 0.75


@pytest.mark.parametrize(("positives", "reason"), [(2, "under 5 programs"), (10, "perfectly")])
def test_an_interval_that_would_mislead_is_left_out(positives, reason):
    found = auc_with_interval(-np.arange(20.0), np.arange(20) < positives, np.arange(20))
    assert found["auc"] == 1
    assert "low" not in found
    assert reason in found["note"]


def test_youden_threshold_by_hand():
    scores = np.arange(7.0)
    positive = np.array([0, 0, 1, 0, 0, 1, 1], dtype=bool)
    assert youden_threshold(scores, positive) == 5  # J = 2/3, against 1/2 at a cut of 2.
    assert youden_threshold(-scores, scores > 3) is None
