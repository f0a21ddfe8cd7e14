"""L2-penalised multinomial logistic regression, for several layers at once, on any device.

Hidden states are badly conditioned, which is what makes plain L-BFGS slow on them. The L2 penalty
does not change under rotation, so we solve the same problem along the principal axes, where the
Hessian is close to its diagonal and that diagonal is a good preconditioner. With it, conjugate
gradients need no more iterations than L-BFGS, and each costs less.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

#: Stop when the estimated distance to the minimum is this share of the objective.
TOLERANCE = 1e-8
#: Iterations between updates of the preconditioner, which cost half an iteration each.
_REFRESH = 5
#: Smaller probabilities change nothing, and subnormal ones slow a CPU down.
_MIN_LOG_PROB = -40.0


@dataclass(frozen=True)
class Solution:
    weight: Tensor  # [layers, classes, d]
    bias: Tensor  # [layers, classes]
    iterations: Tensor  # [layers]
    converged: Tensor  # [layers]


class PrincipalAxes:
    """Centred float64 features [layers, n, d], rotated. One rotation serves any labels."""

    def __init__(self, centred: Tensor) -> None:
        _, n, d = centred.shape
        if d <= n:
            self._axes = [torch.linalg.eigh(centred.mT @ centred).eigenvectors.mT]
            rotated = self._axes[0].float() @ centred.float().mT
        else:
            # The optimum lies in the span of the rows, so n axes are enough.
            variance, vectors = torch.linalg.eigh(centred @ centred.mT)
            real = variance > variance[:, -1:] * n * torch.finfo(variance.dtype).eps
            length = torch.where(real, variance, 0).sqrt()[..., None]
            self._axes = [vectors.mT * torch.where(length > 0, 1 / length, 0), centred]
            rotated = (vectors.mT * length).float()
        #: [layers, axes + 1, n]; the last row, of ones, carries the intercept.
        self.design = torch.cat([rotated, torch.ones_like(rotated[:, :1])], dim=1)

    def solve(self, labels: Tensor, c: float, max_iterations: int) -> Solution:
        """Minimise the summed cross-entropy + |W|² / 2c. Every class up to the last must occur."""
        targets = torch.nn.functional.one_hot(labels).T.contiguous().to(self.design)
        penalty = torch.full_like(self.design[0, :, 0], 1 / c)
        penalty[-1] = 0
        theta, iterations, converged = _minimise(self.design, targets, penalty, max_iterations)
        weight = theta[..., :-1].double()
        for factor in self._axes:
            weight = weight @ factor
        return Solution(weight.float(), theta[..., -1], iterations, converged)


class _Search:
    """Preconditioned conjugate gradients for the layers still running, one per leading index."""

    def __init__(self, design: Tensor, targets: Tensor, penalty: Tensor) -> None:
        layers, size, _ = design.shape
        self.targets, self.penalty = targets, penalty
        self.layer = torch.arange(layers, device=design.device)
        self.design, self.squares = design, design.square()
        self.theta = design.new_zeros(layers, len(targets), size)
        self.theta[..., -1] = targets.mean(1).log()
        self.scores = self.theta[..., -1:].expand(layers, *targets.shape).contiguous()
        self.objective, self.probs = self._evaluate(self.theta, self.scores)
        self.gradient = self._gradient()
        self._refresh()
        self.direction = self._descent()

    def keep(self, running: Tensor) -> None:
        for name, value in vars(self).items():
            if name not in ("targets", "penalty"):
                setattr(self, name, value[running])

    def advance(self, iteration: int) -> None:
        self._line_search(self.direction)
        previous, self.gradient = self.gradient, self._gradient()
        if iteration % _REFRESH == 0:
            self._refresh()
        change, descent = self.gradient - previous, self._descent()
        # Hestenes and Stiefel's weight. Start afresh where it is not positive.
        beta = -(change * descent).sum((1, 2)) / (change * self.direction).sum((1, 2))
        beta = beta.nan_to_num(0, 0, 0).clamp(min=0)
        self.direction = descent.addcmul_(beta[:, None, None], self.direction)

    def _refresh(self) -> None:
        curvature = (self.probs * (1 - self.probs)) @ self.squares.mT
        self.diagonal = curvature + self.penalty.clamp(min=float(self.penalty[0]) * 1e-6)

    def _descent(self) -> Tensor:
        """Newton's step under the diagonal. Also notes how much that step would gain."""
        step = self.gradient / self.diagonal
        self.remaining = (self.gradient * step).sum((1, 2)) / 2
        # Shifting all classes alike changes no probability, so stay where they sum to zero.
        return step.mean(1, keepdim=True) - step

    def _line_search(self, direction: Tensor) -> None:
        """Take Newton's step along `direction`, halved while it raises the objective."""
        shift = direction @ self.design
        centred = shift - (self.probs * shift).sum(1, keepdim=True)
        curvature = (self.probs * centred.square()).sum((1, 2))
        curvature += (self.penalty * direction.square()).sum((1, 2))
        slope = (self.gradient * direction).sum((1, 2))
        length = (-slope / curvature.clamp(min=torch.finfo(slope.dtype).tiny))[:, None, None]
        ceiling = self.objective + 1e-6 * self.objective + 1e-7 * shift.shape[2]  # Rounding.
        for _ in range(60):
            theta, scores = self.theta + length * direction, self.scores.addcmul(length, shift)
            objective, probs = self._evaluate(theta, scores)
            better = objective <= ceiling
            if better.all():
                break
            length = torch.where(better[:, None, None], length, length / 2)
        self.theta, self.scores, self.objective, self.probs = theta, scores, objective, probs

    def _evaluate(self, theta: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = scores.log_softmax(1)
        loss = -(log_probs * self.targets).sum((1, 2))
        ridge = (self.penalty * theta.square()).sum((1, 2)) / 2
        return loss + ridge, log_probs.clamp_(min=_MIN_LOG_PROB).exp_()

    def _gradient(self) -> Tensor:
        # p - 1 for the true class is minus the sum of the others, which keeps its precision.
        wrong = self.probs.addcmul(self.probs, self.targets, value=-1)
        errors = wrong.addcmul_(self.targets, wrong.sum(1, keepdim=True), value=-1)
        return errors @ self.design.mT + self.penalty * self.theta


def _minimise(
    design: Tensor, targets: Tensor, penalty: Tensor, max_iterations: int
) -> tuple[Tensor, Tensor, Tensor]:
    search = _Search(design, targets, penalty)
    theta = torch.empty_like(search.theta)
    iterations = torch.zeros_like(search.layer)
    converged = torch.zeros_like(search.layer, dtype=torch.bool)
    for iteration in range(max_iterations + 1):
        done = search.remaining <= TOLERANCE * search.objective + 1e-12 * targets.shape[1]
        leaving = done | (iteration == max_iterations)
        if leaving.any():
            layers = search.layer[leaving]
            theta[layers], converged[layers] = search.theta[leaving], done[leaving]
            iterations[layers] = iteration
            if leaving.all():
                break
            search.keep(~leaving)
        search.advance(iteration)
    return theta, iterations, converged
