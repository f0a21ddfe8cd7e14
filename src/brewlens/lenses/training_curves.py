"""The probe's objective under stochastic gradient descent, epoch by epoch (D.1.3).

These probes only show how training goes. No other result uses them.
"""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.engine.kernels import exact_kernels
from brewlens.engine.loading.devices import pick_device
from brewlens.lenses.cross_fit import ProbeRows
from brewlens.lenses.probe import scaled
from brewlens.storage.hidden import HiddenStates

_BATCH = 32
_MOMENTUM = 0.9
_MEASURES = ("train_accuracy", "train_loss", "test_accuracy", "test_loss")


def training_curves(
    states: HiddenStates,
    rows: ProbeRows,
    epochs: int,
    C: float,
    standardise: bool,
    seed: int,
    device: str = "auto",
) -> pl.DataFrame:
    """Accuracy and mean cross-entropy after each epoch, at each layer, with fold 0 held out.

    Where probes cannot apply, there is only a `note` that says why.
    """
    if reason := rows.why_not(states):
        return pl.DataFrame({"note": [reason]})
    labels, is_test = rows.labels, rows.fold == 0
    curves = [
        descend(hidden, labels, is_test, rows.n_classes, epochs, C, standardise, seed, device)
        for hidden in rows.batches(states, device)
    ]
    values = np.concatenate(curves, axis=2)
    epoch, layer = np.indices(values.shape[1:], dtype=np.int32).reshape(2, -1)
    measured = dict(zip(_MEASURES, values.reshape(len(values), -1), strict=True))
    return pl.DataFrame({"epoch": epoch + 1, "layer": layer, **measured})


@exact_kernels()
def descend(
    hidden: Floats,
    labels: Ints,
    is_test: Bools,
    n_classes: int,
    epochs: int,
    C: float,
    standardise: bool,
    seed: int,
    device: str = "auto",
) -> Floats:
    """Curves [measures, epochs, layers] of minibatch SGD with momentum, from zero weights."""
    where = pick_device(device)
    features, mean, scale = scaled(
        torch.tensor(hidden[~is_test], device=where).transpose(0, 1), standardise
    )
    train = features.float()
    test = torch.tensor((hidden[is_test] - mean) / scale, device=where).transpose(0, 1).contiguous()
    train_labels = torch.tensor(labels[~is_test], device=where)
    test_labels = torch.tensor(labels[is_test], device=where)
    targets = torch.nn.functional.one_hot(train_labels, n_classes).T.float()
    layers, n, width = train.shape
    ridge = (2 if len(train_labels.unique()) == 2 else 1) / (C * n)
    # The mean squared row length bounds the curvature, so this rate suits features of any scale.
    rate = 1 / (train.square().mean((1, 2), keepdim=True) * width + 1 + ridge)
    weight, bias = train.new_zeros(layers, n_classes, width), train.new_zeros(layers, n_classes, 1)
    weight_velocity, bias_velocity = torch.zeros_like(weight), torch.zeros_like(bias)
    rng, history = np.random.default_rng(seed), []
    for _ in range(epochs):
        for batch in torch.tensor(rng.permutation(n), device=where).split(_BATCH):
            rows = train.index_select(1, batch)
            errors = (bias.baddbmm(weight, rows.mT).softmax(1) - targets[:, batch]) / _BATCH
            weight_velocity.baddbmm_(errors, rows, beta=_MOMENTUM)
            weight_velocity.add_(weight, alpha=ridge * len(batch) / _BATCH)
            bias_velocity.mul_(_MOMENTUM).add_(errors.sum(2, keepdim=True))
            weight.addcmul_(rate, weight_velocity, value=-1)
            bias.addcmul_(rate, bias_velocity, value=-1)
        measured = [
            *_measure(bias.baddbmm(weight, train.mT), train_labels),
            *_measure(bias.baddbmm(weight, test.mT), test_labels),
        ]
        history.append(torch.stack(measured))
    return torch.stack(history, dim=1).cpu().numpy()


def _measure(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    expected = labels.expand(len(scores), -1)
    loss = torch.nn.functional.cross_entropy(scores, expected, reduction="none")
    return (scores.max(1).indices == expected).float().mean(1), loss.mean(1)
