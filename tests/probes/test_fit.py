"""Probes against scikit-learn, run far past its default tolerance."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import brewlens
from benchmarks.probes import compare
from brewlens import BrewlensError
from brewlens.lenses import probe
from brewlens.lenses.training_curves import descend


def states(n, width, classes, layers=2, seed=0):
    """Correlated features of very different scales, like a residual stream's."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % classes
    latent = rng.standard_normal((n, layers, width))
    latent += 0.5 * rng.standard_normal((classes, layers, width))[labels]
    mixed = (latent / np.arange(1, width + 1)) @ rng.standard_normal((width, width))
    return (mixed * np.exp(rng.standard_normal(width)) + 5).astype(np.float32), labels


def oracle(features, labels, C=1.0, standardise=True):
    exact = LogisticRegression(C=C, solver="newton-cg", tol=1e-9, max_iter=1000)
    pipeline = make_pipeline(StandardScaler(with_std=standardise), exact)
    return pipeline.fit(features.astype(float), labels)


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize(
    ("n", "width", "classes", "C"),
    [(300, 24, 11, 1.0), (40, 90, 5, 1.0), (50, 50, 3, 0.01), (120, 16, 2, 1.0), (30, 60, 2, 30.0)],
)
def test_held_out_probabilities_match_scikit_learn(n, width, classes, C, standardise):
    hidden, labels = states(n + 30, width, classes)
    probes = brewlens.fit_probes(hidden[:n], labels[:n], C=C, standardise=standardise)
    probs = probes.predict_proba(hidden[n:])
    assert probes.converged.all()
    assert probs.shape == (30, 2, classes)
    for layer in range(2):
        exact = oracle(hidden[:n, layer], labels[:n], C, standardise)
        expected = exact.predict_proba(hidden[n:, layer].astype(float))
        np.testing.assert_allclose(probs[:, layer], expected, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_both_solvers_agree(classes):
    hidden, labels = states(150, 10, classes)
    ours, theirs = (brewlens.fit_probes(hidden, labels, solver=name) for name in probe.SOLVERS)
    np.testing.assert_allclose(ours.predict_proba(hidden), theirs.predict_proba(hidden), atol=5e-3)


def test_the_benchmark_finds_our_objective_no_worse():
    hidden, labels = states(200, 40, 6, layers=3)
    result = compare(hidden[:, [0, 2]], labels, "cpu")
    assert result.fits == 10
    assert 0.99 < result.objective_ratio <= 1 + 1e-7


@pytest.mark.parametrize("solver", probe.SOLVERS)
@pytest.mark.parametrize("present", [[0, 2, 5], [1, 4]])
def test_an_absent_class_keeps_its_column_with_probability_zero(solver, present):
    hidden, dense = states(60, 8, len(present), layers=1)
    probes = brewlens.fit_probes(hidden, np.array(present)[dense], n_classes=7, solver=solver)
    expected = np.zeros((60, 7))
    expected[:, present] = oracle(hidden[:, 0], dense).predict_proba(hidden[:, 0].astype(float))
    probs = probes.predict_proba(hidden)[:, 0]
    np.testing.assert_allclose(probs, expected, atol=5e-3)
    assert not np.delete(probs, present, axis=1).any()


@pytest.mark.parametrize("width", [6, 80])
def test_constant_features_and_repeated_rows(width):
    hidden, labels = states(20, width, 3)
    hidden, labels = np.tile(hidden, (2, 1, 1)), np.concatenate([labels, np.minimum(labels, 1)])
    hidden[:, 0], hidden[:, 1, :2] = 0.1, [0, 1234.5]
    probes = brewlens.fit_probes(hidden, labels)
    probs = probes.predict_proba(hidden)
    assert probes.converged.all()
    np.testing.assert_allclose(probs[0, 0], np.bincount(labels) / 40, atol=1e-5)
    expected = oracle(hidden[:, 1], labels).predict_proba(hidden[:, 1].astype(float))
    np.testing.assert_allclose(probs[:, 1], expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_gradient_vanishes_at_any_shape_scale_and_penalty(seed):
    rng = np.random.default_rng(seed)
    n, width, classes = rng.integers(12, 120), rng.integers(1, 100), rng.integers(3, 12)
    hidden, labels = states(n, width, classes, layers=1, seed=seed)
    hidden *= 10 ** rng.uniform(-2, 2)
    C = 10 ** rng.uniform(-3, 2)
    probes = brewlens.fit_probes(hidden, labels, C=C, standardise=False)
    features = hidden[:, 0] - hidden[:, 0].mean(axis=0, dtype=float)
    targets = np.eye(classes)[labels]
    gradient = (probes.predict_proba(hidden)[:, 0] - targets).T @ features + probes.weight[0] / C
    assert probes.converged.all()
    assert np.linalg.norm(gradient) < 2e-3 * np.linalg.norm(targets.T @ features)


def test_layers_fitted_together_or_apart_agree(monkeypatch):
    hidden, labels = states(80, 20, 4, layers=5)
    hidden[:, 2] = 1  # This layer finishes first, and leaves the batch.
    together = brewlens.fit_probes(hidden, labels).predict_proba(hidden)
    monkeypatch.setitem(probe._BATCH_VALUES, "cpu", 1)
    apart = brewlens.fit_probes(hidden, labels).predict_proba(hidden)
    np.testing.assert_allclose(together, apart, atol=5e-4)


def test_tensors_and_lists_are_accepted_and_left_unchanged():
    hidden, labels = states(40, 6, 3)
    tensor = torch.tensor(hidden, requires_grad=True)
    expected = brewlens.fit_probes(hidden, labels.tolist()).predict_proba(hidden)
    probs = brewlens.fit_probes(tensor, torch.tensor(labels)).predict_proba(tensor)
    np.testing.assert_allclose(probs, expected, atol=1e-6)
    np.testing.assert_array_equal(tensor.detach(), states(40, 6, 3)[0])
    np.testing.assert_array_equal(hidden, states(40, 6, 3)[0])


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("width", [24, 300])
def test_a_gpu_agrees_with_the_cpu(width):
    hidden, labels = states(200, width, 11)
    cpu, gpu = (brewlens.fit_probes(hidden, labels, device=name) for name in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.predict_proba(hidden), cpu.predict_proba(hidden), atol=1e-3)


@pytest.mark.parametrize("solver", probe.SOLVERS)
def test_non_convergence_is_marked_and_logged(solver, caplog):
    probes = brewlens.fit_probes(*states(100, 20, 5), max_iterations=2, solver=solver)
    assert probes.iterations.tolist() == [2, 2]
    assert not probes.converged.any()
    assert "layers [0, 1] did not converge" in caplog.text


GOOD, LABELS = states(12, 4, 3)


@pytest.mark.parametrize(
    ("hidden", "labels", "options", "message"),
    [
        (GOOD[:, 0], LABELS, {}, "samples, layers, width"),
        (GOOD * np.float32("nan"), LABELS, {}, "NaN"),
        (GOOD, LABELS[1:], {}, "12 labels"),
        (GOOD, LABELS * 0, {}, "two classes"),
        (GOOD, LABELS.astype(str), {}, "integers"),
        (GOOD, LABELS - 1, {}, "integers from 0"),
        (GOOD, LABELS, {"n_classes": 2}, "does not fit"),
        (GOOD, LABELS, {"C": 0}, "positive"),
        (GOOD, LABELS, {"solver": "saga"}, "no solver"),
    ],
)
def test_bad_input_is_refused(hidden, labels, options, message):
    with pytest.raises(BrewlensError, match=message):
        brewlens.fit_probes(hidden, labels, **options)


def test_states_of_another_shape_are_refused():
    with pytest.raises(BrewlensError, match="fitted on"):
        brewlens.fit_probes(GOOD, LABELS).predict_proba(GOOD[:, :1])


@pytest.mark.parametrize("classes", [2, 4])
def test_sgd_approaches_the_same_optimum(classes):
    hidden, labels = states(400, 12, classes, layers=1)
    held = np.arange(400) >= 320
    curves = descend(hidden, labels, held, classes, epochs=60, C=0.05, standardise=True, seed=0)
    exact, expected = oracle(hidden[~held, 0], labels[~held], C=0.05), []
    for rows in (~held, held):
        features = hidden[rows, 0].astype(float)
        expected += [
            exact.score(features, labels[rows]),
            log_loss(labels[rows], exact.predict_proba(features)),
        ]
    np.testing.assert_allclose(curves[:, -30:, 0].mean(axis=1), expected, atol=0.04)
