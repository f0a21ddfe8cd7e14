"""One layer's affine translator of the tuned lens, while it is trained."""

import torch
from torch import Tensor

#: Ridge penalties to choose from, as shares of the states' mean variance.
_PENALTIES = torch.logspace(-4, 2, 13, dtype=torch.float64)
#: In a step the bias counts as one more whitened feature, of this size.
_BIAS_FEATURE = 2.0


class Translator:
    """h + weight·h + bias. It starts as the ridge regression of the final states on the layer's.

    The penalty pulls towards the identity, which is the logit lens.
    """

    def __init__(self, states: Tensor, final: Tensor) -> None:
        """Both are [n, d]. It computes on their device, and keeps the result on the CPU."""
        x, y = states.double(), final.double() - states.double()
        x_mean, y_mean = x.mean(dim=0), y.mean(dim=0)
        x, y = x - x_mean, y - y_mean
        variances, axes = torch.linalg.eigh(x.T @ x / len(x))
        variances = variances.clamp(min=0)
        covariances = y.T @ x @ axes / len(x)
        inverse = 1 / (variances + _penalty(variances, covariances, y))
        weight = covariances * inverse @ axes.T
        errors = y - x @ weight.T
        self.weight, self.bias, self._mean, self._precision, self._errors = (
            own.float().cpu()
            for own in (
                weight,
                y_mean - weight @ x_mean,
                x_mean,
                axes * inverse @ axes.T,
                errors.T @ errors / len(x),
            )
        )

    def __call__(self, states: Tensor) -> Tensor:
        return states + states @ self.weight.T + self.bias

    def step(self, states: Tensor, gradient: Tensor, size: float) -> None:
        """Descend a loss with this `gradient` at the translated `states`, both [n, d].

        Plain gradient descent takes hundreds of steps. This one whitens the inputs, and moves the
        outputs where least squares was unsure: by `size` times its error, on average.
        """
        centred, pull = states - self._mean, gradient @ self._errors
        weight = pull.T @ (centred @ self._precision)
        shift = _BIAS_FEATURE**2 * pull.sum(dim=0)
        # A batch's own states move much more than others, so measure on states in general.
        moved = ((pull.T @ centred) * weight).sum() + shift.square().sum()
        if moved > 0:
            scale = size * (self._errors.trace() / moved).sqrt()
            self.weight -= scale * weight
            self.bias -= scale * (shift - weight @ self._mean)


def _penalty(variances: Tensor, covariances: Tensor, y: Tensor) -> Tensor:
    """By generalised cross-validation, which needs no further fit."""
    n, penalties = len(y), _PENALTIES.to(y.device)[:, None] * variances.mean()
    total = variances + penalties
    explained = (covariances.square().sum(dim=0) * (total + penalties) / total**2).sum(dim=1)
    freedom = 1 - ((variances / total).sum(dim=1) + 1) / n
    errors = (y.square().sum() / n - explained) / freedom**2
    return penalties[errors.argmin(), 0]
