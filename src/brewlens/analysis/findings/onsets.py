"""The layer from which a lens beats its null on a whole task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Band, Contrast, Programs
from brewlens.analysis.findings.claims import ALPHA, BLANK, Smallest
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.tails import LayerSearch
from brewlens.analysis.intervals import Estimate
from brewlens.core.arrays import Bools, Doubles
from brewlens.outcomes.taxonomy import chosen

#: Before the interval of its onset, a lens is shown to have less than this share of its peak.
TRACE = 0.25


class LensScore(NamedTuple):
    """One lens on the samples where it means something."""

    subset: Subset
    #: [n, answers, L] for all samples: is this answer the lens's argmax?
    says: Bools
    #: [L] each.
    accuracy: Contrast
    null: Contrast


def readings(evidence: Evidence, everyone: Subset, programs: Programs) -> dict[str, LensScore]:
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
            found[name] = LensScore(subset, says, *parts)
    return found


@dataclass(frozen=True)
class Curve:
    """A lens by layer, with 95% bands that hold over all layers at once."""

    accuracy: Contrast
    #: The accuracy less its null's.
    excess: Band

    @classmethod
    def of(cls, reading: LensScore) -> "Curve":
        return cls(reading.accuracy, Band(reading.accuracy - reading.null))

    @cached_property
    def search(self) -> LayerSearch:
        return LayerSearch(self.excess.contrast.influence)

    @cached_property
    def bounds(self) -> tuple[Doubles, Doubles]:
        return _bounds(self.excess)

    def first(self, smallest: Smallest, growth: float = 1.0) -> int | None:
        """The first layer whose band lies above zero, and not wholly below what matters."""
        critical = self.search.critical(ALPHA / 2)
        beats = self.excess.above(0, growth) > critical
        beats &= self.excess.below(smallest.effect, growth) <= critical
        return int(beats.argmax()) if beats.any() else None

    def onset(self, smallest: Smallest) -> Estimate:
        """The `first` layer, and how much earlier the rise may begin. It begins no later."""
        if (first := self.first(smallest)) is None:
            return BLANK
        low, high = self.bounds
        return Estimate(first, after_the_last(high[:first] < TRACE * low.max()), first)

    def by_layer(self) -> dict[str, Any]:
        excess, (low, high) = self.excess.contrast, self.bounds
        return {
            "layer": np.arange(len(low)),
            "n": excess.n,
            "accuracy": self.accuracy.value,
            "null": self.accuracy.value - excess.value,
            "excess": excess.value,
            "excess_low": low,
            "excess_high": high,
        }

    def summary(self, smallest: Smallest) -> tuple[Any, ...]:
        """A row of SUMMARY."""
        accuracy, lead = self.accuracy.value, self.accuracy - self.accuracy[[-1]]
        # The last layer's lead over itself is exactly zero.
        loss = (float(x[:-1].max(initial=0)) for x in (lead.value, *_bounds(Band(lead))))
        peak = int(accuracy.argmax())
        accuracies = float(accuracy[peak]), float(accuracy[-1])
        return int(lead.n[0]), *self.onset(smallest), peak, *accuracies, *loss


def after_the_last(flat: Bools) -> int:
    """The layer from which a rise may begin, given those at which there surely is none."""
    return int(np.flatnonzero(flat).max(initial=-1)) + 1


def _bounds(band: Band) -> tuple[Doubles, Doubles]:
    critical = LayerSearch(band.contrast.influence).critical(ALPHA / 2)
    return band.low(critical), band.high(critical)


SUMMARY = dict.fromkeys(["n", "onset", "onset_low", "onset_high", "peak_layer"], pl.Int64) | (
    dict.fromkeys(["peak_accuracy", "last_accuracy", "loss", "loss_low", "loss_high"], pl.Float64)
)
