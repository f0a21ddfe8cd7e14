"""Where each lens starts to beat its null on a whole task, and whether the probe does first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Band, Contrast
from brewlens.analysis.findings.claims import (
    ALPHA,
    BLANK,
    Beats,
    Measured,
    Smallest,
    Tested,
    Wording,
)
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.tails import LayerSearch, critical_score
from brewlens.analysis.intervals import Estimate
from brewlens.core.arrays import Bools, Doubles
from brewlens.outcomes.taxonomy import chosen

#: Before the interval of its onset, a lens is shown to have less than this share of its peak.
_TRACE = 0.25
#: A row of `lens_onsets`. `loss` is `peak_accuracy` less `last_accuracy`, as a fraction. Its peak
#: is chosen on the same samples, so noise alone makes it positive; its bounds allow for that.
SUMMARY = dict.fromkeys(["n", "onset", "onset_low", "onset_high", "peak_layer"], pl.Int64) | (
    dict.fromkeys(["peak_accuracy", "last_accuracy", "loss", "loss_low", "loss_high"], pl.Float64)
)
BREWING = Wording(
    "brewing",
    "the answer is readable before it is decodable",
    "the answer is not readable before it is decodable",
)


@dataclass(frozen=True)
class Curve:
    """One lens's accuracy by layer, with 95% bands that hold over all layers at once."""

    #: The samples on which the lens means something.
    subset: Subset
    #: [n, answers, L] for all samples: is this answer the lens's argmax?
    says: Bools
    #: [L] each.
    accuracy: Contrast
    null: Contrast

    @cached_property
    def excess(self) -> Band:
        return Band(self.accuracy - self.null)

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
        return Estimate(first, _after_the_last(high[:first] < _TRACE * low.max()), first)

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


def lens_curves(evidence: Evidence, everyone: Subset) -> dict[str, Curve]:
    """A curve for each lens that has samples, and one named LENS_first_token for longer answers."""
    traced, found = evidence.traced, {}
    usable = {"probe": evidence.fresh, "csd": traced.has_csd}
    for lens, probs in traced.lenses.items():
        if not (rows := usable.get(lens, everyone.rows)).any():
            continue
        subset = everyone if rows.all() else Subset(traced, rows, everyone.programs)
        said = {lens: chosen(probs, traced.task.n_choices)}
        if "first_says" in traced.details.get(lens, ()):
            said[f"{lens}_first_token"] = traced.details[lens]["first_says"].swapaxes(1, 2)
        for name, says in said.items():
            parts = [subset.clusters.mean(part) for part in subset.beside_null(says)]
            if lens == "probe":
                parts = [part.cross_fitted() for part in parts]
            found[name] = Curve(subset, says, *parts)
    return found


@dataclass(frozen=True)
class Brewing:
    """At some layer before CSD's onset, the probe reads more than the text gives away.

    A stronger lens clears its band sooner even where both rise together. So at that layer the
    probe must also have a larger share of its peak than CSD has of its own.
    """

    probe: Curve
    csd: Curve
    #: The claim `probe_beats_text`.
    over_text: Beats
    notes: Sequence[str] = ()
    wording: Wording = BREWING

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        if (onset := self.csd.first(smallest, growth)) is None:
            never = self.csd.excess.below(smallest.effect, growth) > critical_score(ALPHA)
            return Tested(1.0, bool(never.all()))
        ahead = self.over_text.search.p(self._scores(growth)[:onset].max(initial=-np.inf))
        p = max(ahead, self._decodable(growth))
        return Tested(p, self._widest(onset, smallest, growth) < smallest.gap)

    def measured(self, smallest: Smallest, level: float) -> Measured:
        critical = self.over_text.search.critical(level)
        readable, onset = self._readable(critical), self.csd.first(smallest)
        starts = [
            f"from layer {at}" if at is not None else "at no layer" for at in (readable, onset)
        ]
        grounds = f"the probe beats the text {starts[0]}, and CSD beats its null {starts[1]}"
        n = int(min(self.probe.accuracy.n[0], self.csd.accuracy.n[0]))
        control, notes = "the layer from which the probe beats the text", list(self.notes)
        if onset is None:
            return Measured(grounds, n, unit="layers", control=control, notes=notes)
        gap = 0 if readable is None else onset - readable
        shown = int((self._scores(1.0)[:onset] > critical).sum()) * (self._decodable(1.0) <= level)
        low = shown or min(self.csd.onset(smallest).low - (onset - gap), gap, 0)
        early = self.probe.first(smallest)
        if early is not None and early < onset and (readable is None or readable >= onset):
            notes.append(
                f"The probe beats its null from layer {early}, but before CSD's onset it at best "
                "matches the text."
            )
        high = self._widest(onset, smallest, 1.0)
        effect = Estimate(min(gap, high), min(low, high), high)
        return Measured(
            f"{grounds}, a gap of {{effect}}", n, effect, "layers", control, notes=notes
        )

    @cached_property
    def _further(self) -> Band:
        """The probe's share of its peak less CSD's, times both peaks."""
        probe, csd = self.probe.excess.contrast, self.csd.excess.contrast
        return Band(probe * csd[[csd.value.argmax()]] - csd * probe[[probe.value.argmax()]])

    def _scores(self, growth: float) -> Doubles:
        """By layer, the weakest of the scores that the claim needs there."""
        over_text = self.over_text.band.above(0, growth).min(axis=1)
        return np.asarray(np.minimum(over_text, self._further.above(0, growth)))

    def _decodable(self, growth: float) -> float:
        """The p-value of CSD beating its null at all."""
        return self.csd.search.p(self.csd.excess.above(0, growth).max())

    def _readable(self, critical: float, growth: float = 1.0) -> int | None:
        beats = self.over_text.band.above(0, growth).min(axis=1) > critical
        return int(beats.argmax()) if beats.any() else None

    def _widest(self, onset: int, smallest: Smallest, growth: float) -> int:
        """The most layers that the gap can have. Before them the probe has a trace at most."""
        text = self.over_text
        readable = self._readable(text.search.critical(ALPHA), growth)
        trace = Smallest(max(smallest.effect, _TRACE * self._peak_lead))
        flat = text.too_small(trace, growth)[: onset if readable is None else readable]
        return onset - _after_the_last(flat)

    @cached_property
    def _peak_lead(self) -> float:
        return self.over_text.low(ALPHA)


def _after_the_last(flat: Bools) -> int:
    """The layer from which a rise may begin, given those at which there surely is none."""
    return int(np.flatnonzero(flat).max(initial=-1)) + 1


def _bounds(band: Band) -> tuple[Doubles, Doubles]:
    critical = LayerSearch(band.contrast.influence).critical(ALPHA / 2)
    return band.low(critical), band.high(critical)
