"""Train a tuned lens: least squares onto the last layer's state, then a few steps on the KL."""

import logging
from collections.abc import Iterable
from typing import Any

import polars as pl
import torch
from torch import Tensor

from brewlens.core.errors import BrewlensError
from brewlens.data.passages import Text, passages
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.engine.passes.batching import progress
from brewlens.lenses.tuned import TunedLens

MIN_TOKENS = 256
#: Tokens in a step; each has a distribution over the whole vocabulary.
BATCH = 128
_HELD_OUT = 1 / 8
#: The first step moves a state by this share of the least-squares error, and later ones by less.
_FIRST_STEP = 0.15
#: Ridge penalties to choose from, as shares of the states' mean variance.
_PENALTIES = torch.logspace(-4, 2, 13, dtype=torch.float64)
#: In a step the bias counts as one more whitened feature, of this size.
_BIAS_FEATURE = 2.0

log = logging.getLogger(__name__)


class Translator:
    """One layer's translator, h + weight·h + bias, while it is trained.

    It starts as the ridge regression of the final states on the layer's. The penalty pulls towards
    the identity, which is the logit lens.
    """

    def __init__(self, states: Tensor, final: Tensor) -> None:
        """Regress `final` on `states`, both [n, d], on their device. The result is on the CPU."""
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


def fit_tuned_lens(
    model: Any, text: Text, *, tokens: int = 8192, steps: int = 8, seed: int = 0
) -> TunedLens:
    """Fit each layer's translator to the model's own final distribution on `text`.

    `text` is a `pathlib.Path`, the text itself, or a list of documents. At most `tokens` of it are
    used, and an eighth of those are held out for the result's `kl`. `steps` is the number of KL
    steps after the least-squares start.
    """
    if tokens < MIN_TOKENS or steps < 0:
        raise BrewlensError(f"`tokens` must be {MIN_TOKENS} or more, and `steps` 0 or more.")
    loaded = load(model)
    with loaded.in_use():
        train, held_out = _split(_states(loaded, passages(text, seed), tokens))
        generator = torch.Generator().manual_seed(seed)
        train = train[:, torch.randperm(train.shape[1], generator=generator)]
        device = loaded.structure.device
        translators = [Translator(own.to(device), train[-1].to(device)) for own in train[:-1]]
        _descend(loaded, translators, train, steps)
        kl = _held_out_kl(loaded, translators, held_out)
    no_better = pl.col("tuned_lens_kl") >= pl.col("logit_lens_kl")
    if worse := kl[:-1].filter(no_better)["layer"].to_list():
        log.warning(
            f"On held-out text the tuned lens is no better than the logit lens at layers {worse}. "
            "Give it more text, and raise `tokens`."
        )
    kl = kl.with_columns(train_tokens=train.shape[1], held_out_tokens=held_out.shape[1])
    width = loaded.width
    return TunedLens(
        torch.stack([*(own.weight for own in translators), torch.zeros(width, width)]),
        torch.stack([*(own.bias for own in translators), torch.zeros(width)]),
        loaded.record,
        kl.cast({pl.Int32: pl.Int64}),
    )


def _states(model: Model, texts: Iterable[str], tokens: int) -> list[Tensor]:
    """The states of each passage, [L, its tokens, d]."""
    found, count = [], 0
    with progress("tuned lens: states", tokens, "token") as bar:
        for text in texts:
            (ids,) = model.encode([text], [f"{text!r:.30} (text for the tuned lens)"])
            # A first token's state is far larger than any other, and no lens is asked about it.
            found.append(model.reference.all_states(ids[: tokens - count + 1])[:, 1:])
            count += found[-1].shape[1]
            bar.update(found[-1].shape[1])
            if count == tokens:
                break
    if count < MIN_TOKENS or len(found) < 2:
        raise BrewlensError(
            f"The text for the tuned lens gives {count} tokens in {len(found)} different passages, "
            f"and it needs {MIN_TOKENS} in two or more. Give more text, or raise `tokens`."
        )
    if not all(own.isfinite().all() for own in found):
        raise BrewlensError("The model's states overflow on this text. Use bfloat16 or float32.")
    return found


def _split(states: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The states to train on and those held out, split by whole passages."""
    ends = torch.tensor([own.shape[1] for own in states]).cumsum(0)
    cut = min(int((ends < _HELD_OUT * ends[-1]).sum()) + 1, len(states) - 1)
    return torch.cat(states[cut:], dim=1), torch.cat(states[:cut], dim=1)


def _descend(model: Model, translators: list[Translator], train: Tensor, steps: int) -> None:
    with progress("tuned lens: KL steps", steps * len(translators), "step") as bar:
        for step in range(steps):
            rows = torch.arange(step * BATCH, (step + 1) * BATCH) % train.shape[1]
            batch = train[:, rows].float()
            final = _log_probs(model, batch[-1])
            for translator, states in zip(translators, batch, strict=False):
                moved = translator(states).requires_grad_()
                with torch.enable_grad():
                    loss = _kl(final, _log_probs(model, moved))
                    # Not `backward`, which would leave gradients on the user's model.
                    (gradient,) = torch.autograd.grad(loss, moved)
                translator.step(states, gradient, _FIRST_STEP * (1 - step / steps))
                bar.update()


def _held_out_kl(model: Model, translators: list[Translator], held_out: Tensor) -> pl.DataFrame:
    n_layers, count, _ = held_out.shape
    sums = torch.zeros(2, n_layers, dtype=torch.float64)
    with progress("tuned lens: held-out KL", count, "token") as bar:
        for batch in held_out.float().split(BATCH, dim=1):
            final = _log_probs(model, batch[-1])
            for layer, translator in enumerate(translators):
                for lens, states in enumerate((translator(batch[layer]), batch[layer])):
                    sums[lens, layer] += _kl(final, _log_probs(model, states)).item()
            bar.update(batch.shape[1])
    tuned, plain = (sums / count).tolist()
    return pl.DataFrame({"layer": range(n_layers), "tuned_lens_kl": tuned, "logit_lens_kl": plain})


def _log_probs(model: Model, states: Tensor) -> Tensor:
    """Log-probabilities by the model's own read-out, since the fast engine's has no gradient."""
    return model.reference.unembed(states).log_softmax(dim=1)


def _kl(final: Tensor, lens: Tensor) -> Tensor:
    """KL(final ‖ lens) of log-probabilities [n, vocabulary], summed over the n."""
    return torch.nn.functional.kl_div(lens, final, reduction="sum", log_target=True)


def _penalty(variances: Tensor, covariances: Tensor, y: Tensor) -> Tensor:
    """The best ridge penalty by generalised cross-validation, which needs no further fit."""
    n, penalties = len(y), _PENALTIES.to(y.device)[:, None] * variances.mean()
    total = variances + penalties
    explained = (covariances.square().sum(dim=0) * (total + penalties) / total**2).sum(dim=1)
    freedom = 1 - ((variances / total).sum(dim=1) + 1) / n
    errors = (y.square().sum() / n - explained) / freedom**2
    return penalties[errors.argmin(), 0]
