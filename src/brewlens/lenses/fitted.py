"""Fitted probes, and their predictions. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view


@dataclass(frozen=True)
class Probes:
    """softmax(weight · (h - mean) / scale + bias) at each layer."""

    weight: Floats  # [L, classes, d]
    #: [L, classes]; minus infinity for a class that no training row had.
    bias: Floats
    mean: Floats  # [L, d]
    scale: Floats  # [L, d]
    iterations: Ints  # [L]
    converged: Bools  # [L]

    def predict_proba(self, hidden: ArrayLike) -> Floats:
        """[n, L, d] states to [n, L, classes] probabilities."""
        states = checked_states(hidden)
        if states.shape[1:] != self.mean.shape:
            raise BrewlensError(
                f"These probes read states of [layers, width] = {list(self.mean.shape)}, "
                f"and these are {list(states.shape[1:])}. Use the model that they were fitted on."
            )
        probs = np.empty((len(states), *self.bias.shape), np.float32)
        for layer, weight in enumerate(self.weight):
            features = (states[:, layer] - self.mean[layer]) / self.scale[layer]
            probs[:, layer] = softmax(features @ weight.T + self.bias[layer], axis=1)
        return probs

    def _repr_html_(self) -> str:
        layers, classes, width = self.weight.shape
        return view(
            f"Probes that read {classes} classes from {layers} layers of width {width:,}. "
            f"The fit converged at {self.converged.sum()} of those layers."
        )

    @classmethod
    def joined(cls, parts: Sequence["Probes"]) -> "Probes":
        """The probes of consecutive layers as one."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def checked_states(hidden: ArrayLike) -> Floats:
    if hasattr(hidden, "detach"):  # A tensor.
        hidden = hidden.detach().float().cpu().numpy()
    states = np.ascontiguousarray(hidden, dtype=np.float32)
    if states.ndim != 3 or 0 in states.shape[1:]:
        raise BrewlensError(f"Hidden states must be [samples, layers, width], not {states.shape}.")
    if not np.isfinite(states).all():
        raise BrewlensError("The hidden states hold NaN or infinity. Capture them in float32.")
    return states
