"""Layer-wise signals that need no ground truth (G.1.1). Arrays are [samples, layers, ...]."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from brewlens.core.arrays import Doubles
from brewlens.core.errors import BrewlensError

SMOOTHING_WINDOW = 7
SMOOTHING_ORDER = 3
#: With hundreds of answers, the lenses are taken a few samples at a time.
_VALUES_PER_BLOCK = 2_000_000


def layer_signals(probe: NDArray[Any], csd: NDArray[Any], n_answers: int) -> dict[str, Doubles]:
    """Equations 12-17 and MaxConf, each [n, L], from two lenses' [n, L, classes] probabilities."""
    p, c = _checked(probe, n_answers), _checked(csd, n_answers)
    if p.shape[:2] != c.shape[:2]:
        raise BrewlensError(
            f"The probe has {p.shape[0]} samples of {p.shape[1]} layers, and CSD {c.shape[0]} of "
            f"{c.shape[1]}. Both lenses must come from the same model and prompts."
        )
    count = 1 + c.size // _VALUES_PER_BLOCK
    blocks = [
        _signals(over_answers(ours, n_answers), over_answers(theirs, n_answers))
        for ours, theirs in zip(np.array_split(p, count), np.array_split(c, count), strict=True)
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _signals(p: Doubles, c: Doubles) -> dict[str, Doubles]:
    probe_entropy, csd_entropy = entropy(p), entropy(c)
    # Equation 14, written with entropies. Rounding can take it just out of range.
    divergence = np.clip(entropy((p + c) / 2) - (probe_entropy + csd_entropy) / 2, 0, np.log(2))
    return {
        "csd_entropy": csd_entropy,
        "probe_entropy": probe_entropy,
        "csd_confidence": c.max(axis=-1),
        "probe_confidence": p.max(axis=-1),
        "divergence": divergence,
        "agreement": (p.argmax(axis=-1) == c.argmax(axis=-1)).astype(np.float64),
        "csd_flux": -slope(csd_entropy),
        "probe_flux": -slope(probe_entropy),
        "divergence_velocity": slope(divergence),
    }


def _checked(probs: NDArray[Any], n_answers: int) -> NDArray[Any]:
    probs = np.asarray(probs)
    if probs.ndim != 3 or n_answers < 2 or probs.shape[-1] - n_answers not in (0, 1):
        raise BrewlensError(
            "A lens must be [samples, layers, classes], with two or more answers and at most one "
            f"residual class. Got shape {probs.shape} for {n_answers} answers."
        )
    return probs


def over_answers(probs: NDArray[Any], n_answers: int) -> Doubles:
    """A lens's distribution without its residual class."""
    # The floor makes a row uniform if the residual class took all of its mass.
    answers = np.maximum(probs[..., :n_answers].astype(np.float64), 1e-300)
    answers /= answers.sum(axis=-1, keepdims=True)
    return answers


def entropy(probs: Doubles) -> Doubles:
    """Equations 12-13, in nats, for positive probabilities."""
    return np.asarray(-np.einsum("...k,...k->...", probs, np.log(probs)))


def slope(signal: Doubles) -> Doubles:
    """Central differences of the smoothed signal (Equations 16-17), one-sided at both ends.

    With 5 or 6 layers the window is 5. A cubic passes through fewer points than that, so
    shallower models are not smoothed.
    """
    n_layers = signal.shape[1]
    if n_layers == 1:
        return np.zeros_like(signal)
    window = min(SMOOTHING_WINDOW, n_layers - 1 + n_layers % 2)
    if window > SMOOTHING_ORDER:
        # The filter is linear, so one small matrix serves every sample.
        signal = signal @ savgol_filter(np.eye(n_layers), window, SMOOTHING_ORDER, axis=1)
    return np.asarray(np.gradient(signal, axis=1))
