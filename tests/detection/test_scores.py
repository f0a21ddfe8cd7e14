"""Signals and scores against SciPy, plain loops and cases worked by hand."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import synthetic
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.signal import savgol_filter
from scipy.spatial.distance import jensenshannon

from brewlens.analysis.detection.evidence import gather
from brewlens.core.errors import BrewlensError
from brewlens.outcomes.scores import (
    detection_scores,
    layer_signals,
    overprocessing_scores,
    predicts_fjc,
    slope,
)
from brewlens.outcomes.taxonomy import Criteria


def random_lenses(n, layers, answers):
    rng = np.random.default_rng(layers)
    return [rng.dirichlet(np.full(k, 0.5), (n, layers)) for k in (answers + 1, answers)]


@pytest.mark.parametrize(("layers", "answers"), [(7, 2), (28, 10), (30, 4)])
def test_scores_follow_the_equations_one_sample_at_a_time(layers, answers):
    probes, csds = random_lenses(3, layers, answers)
    found = detection_scores(probes, csds, answers)
    signals = layer_signals(probes, csds, answers)
    for i, (probe, csd) in enumerate(zip(probes[:, :, :answers], csds, strict=True)):
        start, most = 3 * layers // 4, np.log(answers)
        entropy, jsd = stats.entropy(csd, axis=1), jensenshannon(probe, csd, axis=1) ** 2
        smooth, smooth_jsd = savgol_filter(entropy, 7, 3), savgol_filter(jsd, 7, 3)
        inner = (smooth[:-2] - smooth[2:]) / 2
        flux = np.r_[smooth[0] - smooth[1], inner, smooth[-2] - smooth[-1]]
        h, delta = entropy[start:].mean() / most, jsd[start:].mean() / np.log(2)
        h_p = stats.entropy(probe, axis=1)[start:].mean() / most
        a = np.mean(probe.argmax(axis=1)[start:] == csd.argmax(axis=1)[start:])
        j_int = flux[flux > 0].sum() / most
        stability = np.exp(-entropy[start:].var() / (most / 4 / layers) ** 2)
        rho = (1 - h) * (1 - delta) * a
        expected = {
            "probe_entropy": h_p,
            "csd_fluctuation": entropy[start:].std() / most,
            "csd_stability": stability,
            "rho": rho,
            "rho_path": rho * (1 + 0.3 * np.sqrt(j_int * stability)),
            "rho_geo": np.exp(-0.5 * (h + h_p + delta)),
            "mu": (1 - h) * delta * (1 - a),
            "omega": j_int * a,
            "s_hat": max(flux.max() * layers / most, 0),
            "entropy_rise": entropy[start:].mean() - entropy[layers // 4 : start].mean(),
            "confidence_drop": csd[layers // 4 : start].max() - csd[-1].max(),
        }
        assert {name: found[name][i] for name in expected} == pytest.approx(expected, abs=1e-9)
        velocity = (smooth_jsd[2:] - smooth_jsd[:-2]) / 2
        assert_allclose(signals["divergence_velocity"][i, 1:-1], velocity, atol=1e-9)


def test_certain_lenses_give_the_extremes_of_rho_and_mu():
    certain = np.eye(3, dtype=np.float32)[:, None].repeat(8, axis=1)
    scores = detection_scores(certain[[0, 1]], certain[[0, 0]], 3)
    assert_allclose(scores["rho"], [1, 0], atol=1e-12)
    assert_allclose(scores["mu"], [0, 1], atol=1e-12)
    assert_allclose(scores["omega"], 0, atol=1e-12)


def test_a_probe_that_is_all_residual_class_counts_as_uniform():
    probe = np.tile(np.float32([0, 0, 1]), (1, 4, 1))
    assert detection_scores(probe, probe[..., 1:], 2)["probe_entropy"] == pytest.approx(1)


@pytest.mark.parametrize("layers", range(1, 9))
def test_models_shallower_than_the_smoothing_window(layers):
    scores = detection_scores(*random_lenses(4, layers, 10), 10)
    assert np.isfinite(list(scores.values())).all()
    assert_allclose(slope(2.0 * np.arange(layers)[None]), 2 if layers > 1 else 0)


@pytest.mark.parametrize(
    ("probe", "csd"), [((1, 4, 12), (1, 4, 10)), ((4, 10), (4, 10)), ((1, 4, 10), (1, 5, 10))]
)
def test_lenses_of_the_wrong_shape_are_refused(probe, csd):
    with pytest.raises(BrewlensError, match="layers"):
        detection_scores(np.ones(probe), np.ones(csd), 10)


def test_the_overprocessing_score_sums_z_scores_and_ignores_a_constant_term():
    mass = np.random.default_rng(0).random((7, 8))
    scores = {"entropy_rise": np.arange(7.0), "confidence_drop": np.full(7, 0.1)}
    tail = mass[:, 6:].mean(axis=1)
    terms = [scores["entropy_rise"], tail, tail - mass[:, 2:6].mean(axis=1)]
    expected = stats.zscore(terms, axis=1).sum(axis=0)
    assert_allclose(overprocessing_scores(scores, mass)["overprocessing"], expected)


def test_fjc_is_predicted_only_where_one_layer_meets_both_conditions():
    confidence = np.array([[0.9, 0.2], [0.9, 0.2], [0.5, 0.5]])
    mass = np.array([[0.1, 0.9], [0.9, 0.1], [0.0, 0.0]])
    assert predicts_fjc(confidence, mass).tolist() == [True, False, False]


def test_no_score_changes_when_the_answers_are_withheld():
    task = synthetic.TASKS["loop"]
    examples = synthetic.simulate_examples(task, 3, np.random.default_rng(0))
    traced = synthetic.simulate(task, examples.filter(~pl.col("residual")))
    blind = replace(traced, samples=traced.samples.with_columns(answer=pl.lit("0")))
    with_answers, without = (gather([run], Criteria()).scores for run in (traced, blind))
    assert not with_answers["outcome"].equals(without["outcome"])
    assert_frame_equal(with_answers.drop("outcome"), without.drop("outcome"), check_exact=True)
