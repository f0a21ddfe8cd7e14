"""The layer from which a lens beats its null on a whole task, and whether the probe is first."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Band, Contrast, Programs
from brewlens.analysis.findings.claims import BLANK, Standard
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.intervals import Estimate
from brewlens.core.arrays import Bools, Doubles
from brewlens.outcomes.taxonomy import chosen

#: Before the interval of its onset, a lens is shown to have less than this share of its peak.
TRACE = 0.25


class Reading(NamedTuple):
    """One lens on the samples where it means something."""

    subset: Subset
    #: [n, answers, L] for all samples: is this answer the lens's argmax?
    says: Bools
    #: [L] each.
    accuracy: Contrast
    null: Contrast


def readings(evidence: Evidence, everyone: Subset, programs: Programs) -> dict[str, Reading]:
    """By lens, and LENS_first_token for longer answers. One without samples is left out."""
    traced, found = evidence.traced, {}
    usable = {"probe": evidence.fresh, "csd": traced.has_csd}
    for lens, probs in traced.lenses.items():
        if not (rows := usable.get(lens, everyone.rows)).any():
            continue
        subset = everyone if rows.all() else Subset(traced, rows, programs)
        said = {lens: chosen(probs, traced.task.n_choices)}
        if "first_says" in traced.details.get(lens, ()):
            said[f"{lens}_first_token"] = traced.details[lens]["first_says"].swapaxes(1, 2)
        for name, says in said.items():
            parts = [subset.clusters.mean(part) for part in subset.beside_null(says)]
            if lens == "probe":
                parts = [part.cross_fitted() for part in parts]
            found[name] = Reading(subset, says, *parts)
    return found


@dataclass(frozen=True)
class Curve:
    """A lens by layer: its accuracy, its excess over the null, and its lead over its last layer."""

    accuracy: Doubles
    excess: Band
    loss: Band

    @classmethod
    def of(cls, reading: Reading) -> "Curve":
        _, _, accuracy, null = reading
        return cls(accuracy.value, (accuracy - null).band(), (accuracy - accuracy[[-1]]).band())

    def onset(self, standard: Standard, growth: float = 1.0) -> Estimate:
        """The first layer whose excess is supported, and how much earlier the rise may begin.

        The band is above zero there, so the lens's onset is no later.
        """
        _, low, high = self.excess.at(standard.critical, growth)
        beats = (low > 0) & (high >= standard.smallest)
        if not beats.any():
            return BLANK
        first = int(beats.argmax())
        flat = np.flatnonzero(high[:first] < TRACE * low.max())
        return Estimate(first, int(flat.max(initial=-1)) + 1, first)

    def by_layer(self, standard: Standard) -> dict[str, Any]:
        excess, low, high = self.excess.at(standard.critical)
        return {
            "layer": np.arange(len(excess)),
            "n": self.excess.n,
            "accuracy": self.accuracy,
            "null": self.accuracy - excess,
            "excess": excess,
            "excess_low": low,
            "excess_high": high,
        }

    def summary(self, standard: Standard) -> tuple[Any, ...]:
        """A row of SUMMARY."""
        # The last layer's lead over itself is exactly zero.
        loss = (float(x[:-1].max(initial=0)) for x in self.loss.at(standard.critical))
        peak = int(self.accuracy.argmax())
        accuracies = float(self.accuracy[peak]), float(self.accuracy[-1])
        return int(self.excess.n[0]), *self.onset(standard), peak, *accuracies, *loss


SUMMARY = dict.fromkeys(["n", "onset", "onset_low", "onset_high", "peak_layer"], pl.Int64) | (
    dict.fromkeys(["peak_accuracy", "last_accuracy", "loss", "loss_low", "loss_high"], pl.Float64)
)
