"""What a claim is, and its two general kinds: a rate that beats its controls, and a ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import stdtr, stdtrit

from brewlens.analysis.findings.bands import Band, Contrast
from brewlens.analysis.findings.tails import LayerSearch, critical_score
from brewlens.analysis.intervals import Estimate
from brewlens.core.arrays import Bools, Doubles, Ints

SUPPORTED, NOT_SUPPORTED, CANNOT_TELL = VERDICTS = "supported", "not_supported", "cannot_tell"
#: The chance allowed for any false support in a family of claims, and for each false denial.
ALPHA = 0.05
BLANK = Estimate(None, None, None)


class Smallest(NamedTuple):
    """The smallest effect of interest, as a fraction, and the smallest gap, in layers."""

    effect: float
    gap: int = 1


class Wording(NamedTuple):
    """A claim's name, and the clauses that affirm and deny it."""

    claim: str
    holds: str
    fails: str


class Tested(NamedTuple):
    """A claim's one-sided p-value, and whether its effect is shown to be too small to matter."""

    p: float
    denied: bool

    def verdict(self, level: float) -> str:
        """An effect that is too small to matter supports nothing, even if it is above zero."""
        if self.denied:
            return NOT_SUPPORTED
        return SUPPORTED if self.p <= level else CANNOT_TELL


@dataclass(frozen=True)
class Measured:
    """The numbers of a finding, and the words that give them."""

    #: The clause after the verdict, in which "{effect}" stands for the effect and its interval.
    grounds: str
    n: int = 0
    effect: Estimate = BLANK
    unit: str | None = None
    control: str | None = None
    #: The treatment's rate, in percent.
    rate: float | None = None
    layer: float | None = None
    #: Whole sentences that follow.
    notes: Sequence[str] = ()


class Claim(Protocol):
    @property
    def wording(self) -> Wording: ...

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        """The test's result, or what it would be with `growth` times as many programs."""

    def measured(self, smallest: Smallest, level: float) -> Measured:
        """The numbers, with an interval that agrees with the verdict at this level."""


@dataclass(frozen=True)
class Untestable:
    """A claim that takes no part in its family's tests."""

    wording: Wording
    reason: str
    next_step: str = "More samples will not help, since the claim cannot be tested on this task."


@dataclass(frozen=True)
class Beats:
    """At some layer, or without a choice of layer, a rate beats every one of its controls.

    Support must beat them all, so it pays for the choice of layer and not for their number. A
    denial needs one control at every layer, so it pays for their number and not for the layers.
    """

    wording: Wording
    #: [layers, controls]: the rate minus each control's. Without a choice it has one row.
    leads: Contrast
    #: The rate itself, in a shape that broadcasts to that of `leads`. NaN where there is none.
    rates: Doubles
    #: What was measured: a template of `layer` and `rate`, for all controls or for each. Without
    #: a rate it leads up to the control, as in "its gain differs from that of".
    subjects: Sequence[str]
    controls: Sequence[str]
    notes: Sequence[str] = ()
    #: The layer to report, where the rows of `leads` are no choice of one.
    layer: float | None = None

    @cached_property
    def band(self) -> Band:
        return Band(self.leads)

    @cached_property
    def search(self) -> LayerSearch:
        """The choice of layer, among the leads over each layer's strongest control."""
        strongest = self.band.above(0).argmin(axis=1)
        return LayerSearch(self.leads.influence[:, np.arange(len(strongest)), strongest])

    def too_small(self, smallest: Smallest, growth: float = 1.0) -> Bools:
        """For each layer: is the lead over some control shown to be too small to matter?"""
        critical = critical_score(ALPHA / len(self.controls))
        return np.asarray(self.band.below(smallest.effect, growth).max(axis=1) > critical)

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        best = self.band.above(0, growth).min(axis=1).max()
        return Tested(self.search.p(best), bool(self.too_small(smallest, growth).all()))

    def low(self, level: float) -> float:
        return float(self.band.low(self.search.critical(level)).min(axis=1).max())

    def high(self) -> float:
        return float(self.band.high(critical_score(ALPHA / len(self.controls))).min(axis=1).max())

    @property
    def best_row(self) -> int:
        """The layer at which the lead over the strongest control is largest."""
        return int(self.leads.value.min(axis=1).argmax())

    def measured(self, smallest: Smallest, level: float) -> Measured:
        found = self.at(self.best_row)
        effect = found.effect._replace(low=100 * self.low(level), high=100 * self.high())
        tail = " by {effect}" if found.rate is None else ", a difference of {effect}"
        return replace(found, grounds=found.grounds + tail, effect=effect, notes=self.notes)

    def at(self, row: int) -> Measured:
        """One layer's rate beside its strongest control, without an interval."""
        leads = self.leads.value
        which = int(leads[row].argmin())
        lead = 100 * float(leads[row, which])
        rate = 100 * float(np.broadcast_to(self.rates, leads.shape)[row, which])
        template, control = self.subjects[which % len(self.subjects)], self.controls[which]
        layer = row if self.layer is None and "{layer}" in template else self.layer
        subject = template.format(layer=layer, rate=f"{rate:.1f}%")
        n, effect = int(self.leads.n[row].max()), Estimate(lead, None, None)
        if np.isnan(rate):
            return Measured(f"{subject} {control}", n, effect, "points", control)
        grounds = f"{subject}, against {rate - lead:z.1f}% for {control}"
        return Measured(grounds, n, effect, "points", control, rate, layer)


@dataclass(frozen=True)
class Ratio:
    """Every ratio of sums lies `within` a range, or else above zero, by Student's test over groups.

    A circuit's share of a logit difference is one. A range is denied where a ratio lies wholly
    outside it, on either side.
    """

    wording: Wording
    #: [controls], or one ratio if there are none.
    ratios: Contrast
    #: Each row's group.
    groups: Ints
    subject: str
    controls: Sequence[str]
    within: tuple[float, float] | None

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        value, (error, freedom) = self.ratios.value, self._spread(growth)
        least, most = self.within or (0, np.inf)
        inside = np.minimum(value - least, most - value) / error
        outside = -inside if self.within else (smallest.effect - value) / error
        denied = stdtr(freedom, -outside.max()) < self._denial_level
        return Tested(float(stdtr(freedom, -inside.min())), bool(denied))

    def measured(self, smallest: Smallest, level: float) -> Measured:
        value, (error, freedom) = self.ratios.value, self._spread(1.0)
        weakest = int(value.argmin())
        for_support, for_denial = (-stdtrit(freedom, at) for at in (level, self._denial_level))
        below, above = for_support, for_denial
        if self.within:
            # An end that faces the range from outside is the one that could deny.
            below = for_denial if value[weakest] > self.within[1] else for_support
            above = for_denial if value[weakest] < self.within[0] else for_support
        ends = (value - below * error).min(), (value + above * error).min()
        effect = Estimate(float(value[weakest]), *map(float, ends))
        grounds, control = f"{self.subject} {{effect}}", None
        if self.controls:
            control = self.controls[weakest]
            grounds = f"against {control}, {grounds}"
        return Measured(grounds, len(self.groups), effect, "ratio", control)

    @property
    def _denial_level(self) -> float:
        return ALPHA / len(self.ratios.value)

    def _spread(self, growth: float) -> tuple[Doubles, float]:
        """The standard errors, and their degrees of freedom."""
        count = len(np.unique(self.groups)) * growth
        error = self.ratios.error * np.sqrt(count / (count - 1) / growth)
        return np.maximum(error, 1e-12), count - 1
