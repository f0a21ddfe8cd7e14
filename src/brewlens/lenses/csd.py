"""From CSD's or the logit lens's answer logits to the lens's distribution."""

import numpy as np
from scipy.special import softmax

from brewlens.core.arrays import Floats


def csd_probs(logits: Floats, residual_logit: Floats | None = None) -> Floats:
    """Softmax over the answers, and over the residual class too if it is given (Equation 10)."""
    if residual_logit is not None:
        logits = np.concatenate([logits, residual_logit[..., None]], axis=-1)
    return np.asarray(softmax(logits, axis=-1))


def margin(logits: Floats) -> Floats:
    """The lead of the best answer over the second. Rounding can flip an argmax with a small one."""
    ranked = np.sort(logits, axis=-1)
    return np.asarray(ranked[..., -1] - ranked[..., -2])
