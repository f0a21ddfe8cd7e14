"""Time the probe solver beside scikit-learn's lbfgs. Needs only torch, NumPy and scikit-learn."""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from brewlens.lenses.probe import fit_probes

FOLDS = 5


class Comparison(NamedTuple):
    fits: int
    #: Seconds per fit.
    ours: float
    theirs: float
    #: The largest ours / theirs of any one fit.
    objective_ratio: float


def objective(
    features: NDArray[Any], labels: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any]
) -> float:
    """Summed cross-entropy + |W|² / 2, in float64, for three classes or more."""
    scores = features.astype(float) @ weight.T.astype(float) + bias
    loss = logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return float(loss.sum() + np.square(weight, dtype=float).sum() / 2)


def compare(hidden: NDArray[np.float32], labels: NDArray[np.int64], device: str) -> Comparison:
    """Fit every layer of `hidden` [n, L, d] in each of five folds.

    Both sides get the same float32 states, C = 1 and 1,000 iterations, and both are timed with
    their standardising.
    """
    fit_probes(hidden[:, :1, :8], labels, device=device)  # Loads the device's libraries.
    folds, seconds, ratios = np.arange(len(labels)) % FOLDS, np.zeros(2), []
    for fold in range(FOLDS):
        train = hidden[folds != fold]
        targets = np.unique(labels[folds != fold], return_inverse=True)[1]
        start = time.perf_counter()
        ours = fit_probes(train, targets, device=device)
        seconds[0] += time.perf_counter() - start
        for layer in range(train.shape[1]):
            start = time.perf_counter()
            features = StandardScaler().fit_transform(train[:, layer])
            theirs = LogisticRegression(max_iter=1000).fit(features, targets)
            seconds[1] += time.perf_counter() - start
            ratios.append(
                objective(features, targets, ours.weight[layer], ours.bias[layer])
                / objective(features, targets, theirs.coef_, theirs.intercept_)
            )
    return Comparison(len(ratios), *seconds / len(ratios), max(ratios))
