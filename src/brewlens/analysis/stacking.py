"""The read-out `stacked`: a weighted vote of the logit lens's last layers, trained on labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from brewlens.analysis.held_out import grouped_folds
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.grouping import codes
from brewlens.outcomes.taxonomy import tail_window

#: L2 penalties on the layers' weights and on the answers' biases.
_WEIGHT_PENALTY, _BIAS_PENALTY = 3.0, 10.0
#: By how many standard errors the vote must beat the model on held-out programs to replace it.
_LEAD = 2.0


@dataclass(frozen=True)
class Vote:
    """Scores each answer as Σ weight × logit over the tail window, plus the answer's bias."""

    weights: Doubles
    biases: Doubles

    def predict(self, logits: NDArray[Any]) -> Ints:
        """[n, L, answers] logit-lens logits, or log-probabilities, to [n] indices of answers."""
        return np.asarray((_tail(logits) @ self.weights + self.biases).argmax(axis=1))


def fit_stack(logits: NDArray[Any], labels: Ints, programs: Ints) -> Vote | None:
    """The vote, or None where it is not clearly better than the model's own best answer."""
    gain = np.zeros(len(labels))
    for train, test in grouped_folds(programs, seed=0):
        voted = _fit(logits[train], labels[train]).predict(logits[test])
        own = logits[test, -1].argmax(axis=1)
        gain[test] = (voted == labels[test]).astype(float) - (own == labels[test])
    by_program = np.bincount(codes(programs), gain)
    return _fit(logits, labels) if gain.sum() > _LEAD * np.linalg.norm(by_program) else None


def _tail(logits: NDArray[Any]) -> Doubles:
    """[n, answers, layers], without the offset that a softmax ignores."""
    tail = logits[:, tail_window(logits.shape[1])].astype(np.float64)
    return np.asarray((tail - tail.mean(axis=2, keepdims=True)).transpose(0, 2, 1))


def _fit(logits: NDArray[Any], labels: Ints) -> Vote:
    """A conditional logit. With no bias and the last layer alone, it is batch calibration.

    The mean last layer is a further term, which can give back the prior that centring takes away.
    """
    tail = _tail(logits)
    mean = tail.mean(axis=0)
    scale = np.sqrt(np.square(tail - mean).mean(axis=(0, 1))) + 1e-6
    prior = mean[:, -1] / (mean[:, -1].std() + 1e-6)
    features = np.dstack([(tail - mean) / scale, np.broadcast_to(prior, tail.shape[:2])])
    n, n_answers, width = features.shape
    flat, true = features.reshape(-1, width), np.eye(n_answers)[labels]
    penalties = np.repeat([_WEIGHT_PENALTY, _BIAS_PENALTY], [width, n_answers])

    def loss(theta: Doubles) -> tuple[float, Doubles]:
        scores = log_softmax((flat @ theta[:width]).reshape(n, -1) + theta[width:], axis=1)
        errors = np.exp(scores) - true
        slope = np.concatenate([errors.ravel() @ flat, errors.sum(axis=0)]) + penalties * theta
        return (penalties @ theta**2 / 2 - (scores * true).sum()) / n, slope / n

    start, options = np.zeros(len(penalties)), {"gtol": 1e-4}
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    weights = theta[: width - 1] / scale
    return Vote(weights, theta[width:] + theta[width - 1] * prior - mean @ weights)
