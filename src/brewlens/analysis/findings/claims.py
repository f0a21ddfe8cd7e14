"""A claim, and the rule that turns its interval into a verdict."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from brewlens.analysis.findings.bands import Band
from brewlens.analysis.intervals import Estimate
from brewlens.core.arrays import Doubles

SUPPORTED, NOT_SUPPORTED, CANNOT_TELL = VERDICTS = "supported", "not_supported", "cannot_tell"
BLANK = Estimate(None, None, None)
#: The multiples of a study's size among which `samples_needed` looks.
_GROWTHS = np.geomspace(1.2, 10_000, 64)


class Standard(NamedTuple):
    """What a run's claims are held to."""

    critical: float
    #: The smallest effect of interest, as a fraction, and the smallest gap, in layers.
    smallest: float
    smallest_gap: int


class Wording(NamedTuple):
    """A claim's name, and the clauses that affirm and deny it."""

    claim: str
    holds: str
    fails: str


@dataclass(frozen=True)
class Finding:
    wording: Wording
    verdict: str
    #: The rest of the sentence: the numbers, or why there are none.
    grounds: str
    n: int = 0
    effect: Estimate = BLANK
    unit: str | None = None
    control: str | None = None
    samples_needed: int | None = None


class Claim(Protocol):
    def judged(self, standard: Standard) -> Finding: ...


@dataclass(frozen=True)
class Untestable:
    wording: Wording
    reason: str

    def judged(self, standard: Standard) -> Finding:
        return Finding(self.wording, CANNOT_TELL, self.reason)


@dataclass(frozen=True)
class Beats:
    """At some option, such as a layer, a rate beats every one of its controls."""

    wording: Wording
    #: [options, controls]
    band: Band
    #: What was measured: a template of `option` and `rate`, for all controls or for each.
    subjects: Sequence[str]
    controls: Sequence[str]
    #: Like `band`. Without it the sentence gives only the difference.
    rates: Doubles | None = None
    #: Falling short of the one control counts as well.
    either_way: bool = False
    remark: str = ""

    def effect(self, critical: float, growth: float = 1.0) -> Estimate:
        return Estimate(*(float(x.min(axis=1).max()) for x in self.band.at(critical, growth)))

    def verdict(self, standard: Standard, growth: float = 1.0) -> str:
        _, low, high = self.effect(standard.critical, growth)
        if self.either_way:
            low, high = max(low, -high), max(high, -low)
        return verdict(low, high, standard.smallest)

    def judged(self, standard: Standard) -> Finding:
        option = int(self.band.value.min(axis=1).argmax())
        which = int(self.band.value[option].argmin())
        effect = Estimate(*(100 * x for x in self.effect(standard.critical)))
        n, control = int(self.band.n[option, which]), self.controls[which]
        subject = self.subjects[which % len(self.subjects)]
        if self.rates is None:
            grounds = f"{subject} differs from {control} by {points(effect)}"
        else:
            rate = 100 * self.rates[option, which]
            grounds = (
                f"{subject.format(option=option, rate=f'{rate:.1f}%')}, against "
                f"{abs(rate - effect.value):.1f}% for {control}, a difference of {points(effect)}"
            )
        needed = samples_needed(n, lambda growth: self.verdict(standard, growth))
        found = self.verdict(standard), grounds + self.remark, n, effect, "points", control
        return Finding(self.wording, *found, needed)


def verdict(low: float, high: float, smallest: float) -> str:
    """An effect that is surely smaller than matters supports nothing, even if it is above zero."""
    if high < smallest:
        return NOT_SUPPORTED
    return SUPPORTED if low > 0 else CANNOT_TELL


def samples_needed(n: int, verdict_at: Callable[[float], str]) -> int | None:
    """The size, to two digits, at which today's estimates would decide an open claim."""
    if verdict_at(1.0) != CANNOT_TELL:
        return None
    first = bisect_left(_GROWTHS, True, key=lambda growth: verdict_at(growth) != CANNOT_TELL)
    if first == len(_GROWTHS):
        return None
    return max(int(float(f"{n * _GROWTHS[first]:.2g}")), n + 1)


def points(effect: Estimate) -> str:
    return f"{_signed(effect.value)} points [{_signed(effect.low)}, {_signed(effect.high)}]"


def _signed(number: Any) -> str:
    return f"{number:+z.1f}"
