"""Time the probe solver beside scikit-learn's lbfgs. Needs only torch, NumPy and scikit-learn."""

import time
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from brewlens.lenses.probe import fit_probes


def objective(
    features: NDArray[Any], labels: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any]
) -> float:
    """Summed cross-entropy + |W|² / 2, in float64, for three classes or more."""
    scores = features.astype(float) @ weight.T.astype(float) + bias
    loss = logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return float(loss.sum() + np.square(weight, dtype=float).sum() / 2)


def compare(
    hidden: NDArray[np.float32],
    labels: NDArray[np.int64],
    folds: NDArray[np.int32],
    layers: Iterable[int],
    device: str = "cpu",
) -> dict[str, float]:
    """Fit `layers` of `hidden` [n, L, d] for every fold of `folds` [n] (-1 always trains).

    Both sides get the same float32 states, C = 1 and 1,000 iterations, and both are timed with
    their standardising. `worst_objective_ratio` is the largest ours / theirs of any one fit.
    """
    chosen = hidden[:, list(layers)]
    fit_probes(chosen[:, :1, :8], labels, device=device)  # Loads the device's libraries.
    seconds, objectives, iterations, agreed = np.zeros(2), [], [], []
    for fold in np.unique(folds[folds >= 0]):
        train, held = chosen[folds != fold], chosen[folds == fold]
        targets = np.unique(labels[folds != fold], return_inverse=True)[1]
        start = time.perf_counter()
        ours = fit_probes(train, targets, device=device)
        seconds[0] += time.perf_counter() - start
        predicted = ours.predict_proba(held).argmax(axis=2)
        for layer in range(train.shape[1]):
            start = time.perf_counter()
            scaler = StandardScaler()
            features = scaler.fit_transform(train[:, layer])
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # Counted below.
                theirs = LogisticRegression(max_iter=1000).fit(features, targets)
            seconds[1] += time.perf_counter() - start
            fitted = (ours.weight[layer], ours.bias[layer]), (theirs.coef_, theirs.intercept_)
            objectives.append([objective(features, targets, *fit) for fit in fitted])
            iterations.append([ours.iterations[layer], theirs.n_iter_[0]])
            agreed.append(predicted[:, layer] == theirs.predict(scaler.transform(held[:, layer])))
    values, counts = np.array(objectives), np.array(iterations)
    result = {"fits": len(values), "speedup": seconds[1] / seconds[0]}
    for side, name in enumerate(("ours", "sklearn")):
        result[f"{name}_seconds"] = seconds[side]
        result[f"{name}_objective"] = values[:, side].sum()
        result[f"{name}_iterations"] = counts[:, side].mean()
        result[f"{name}_at_limit"] = (counts[:, side] >= 1000).sum()
    result["worst_objective_ratio"] = (values[:, 0] / values[:, 1]).max()
    result["argmax_agreement"] = np.concatenate(agreed).mean()
    return {name: float(value) for name, value in result.items()}
