"""From a family of claims to rows of findings. Any study that makes claims can call this.

Build each claim from values per row with `beats` or `ratio`, and pass those that belong together
to `findings_of`:

>>> right, guessed = np.arange(60) % 10 < 8, np.arange(60) % 10 < 3
>>> wording = Wording("helps", "the hint helps", "the hint does not help")
>>> claim = beats(wording, right, {"no hint": guessed}, groups=range(60))
>>> findings_of([claim]).select("claim", "verdict", "effect").row(0)
('helps', 'supported', 50.0)
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from brewlens.analysis.findings.bands import clusters_of, stacked
from brewlens.analysis.findings.claims import (
    ALPHA,
    CANNOT_TELL,
    NOT_SUPPORTED,
    SUPPORTED,
    Beats,
    Claim,
    Measured,
    Ratio,
    Smallest,
    Untestable,
    Wording,
)
from brewlens.analysis.findings.next_steps import Supply, rounded

COLUMNS = pl.Schema(
    [
        *((name, pl.String()) for name in ("claim", "verdict", "sentence")),
        ("n", pl.Int64()),
        *((name, pl.Float64()) for name in ("effect", "effect_low", "effect_high")),
        *((name, pl.String()) for name in ("unit", "control", "degenerate")),
        ("samples_needed", pl.Int64()),
        ("p", pl.Float64()),
        ("next_step", pl.String()),
        *((name, pl.Float64()) for name in ("level", "rate", "control_rate", "layer")),
    ]
)
#: The multiples of a study's size among which `samples_needed` looks.
_GROWTHS = np.geomspace(1.2, 10_000, 64)


def findings_of(claims: Sequence[Claim | Untestable], smallest_effect: float = 5) -> pl.DataFrame:
    """A row for each claim, with at most a 5% chance that any false one is supported.

    A claim is denied if its effect is shown to be under `smallest_effect` percentage points.
    """
    found = judged(claims, Smallest(smallest_effect / 100))
    return pl.DataFrame([each.row(Supply()) for each in found], COLUMNS).drop("degenerate")


def beats(
    wording: Wording,
    right: ArrayLike,
    controls: Mapping[str, ArrayLike],
    groups: Iterable[Hashable],
    subject: str = "it is right on {rate}",
    trained: bool = False,
) -> Beats:
    """The claim that a rate beats every control, each named as a sentence would name it.

    `right` and each control hold values from 0 to 1, as [rows] or as [rows, layers]. With layers,
    any one will do, and `subject` can name it as "{layer}". Rows of one group count as one.
    Set `trained` if the values come from classifiers that were fitted on each other's folds.
    """
    clusters = clusters_of(groups)
    rate, *rivals = (
        clusters.mean(np.asarray(values, float).reshape(len(clusters.members), -1))
        for values in (right, *controls.values())
    )
    leads = stacked(rate - rival for rival in rivals)
    leads = leads.cross_fitted() if trained else leads
    return Beats(wording, leads, rate.value[:, None], [subject], list(controls))


def ratio(
    wording: Wording,
    top: ArrayLike | Mapping[str, ArrayLike],
    bottom: ArrayLike,
    groups: Iterable[Hashable],
    subject: str,
    within: tuple[float, float] | None = None,
) -> Ratio | Untestable:
    """The claim that Σ top / Σ bottom lies `within` a range, or else above zero.

    The values are any numbers, one for each row. `top` may map the names of several controls to
    the lead over each. `subject` is the words before the number, such as "its faithfulness is".
    """
    clusters = clusters_of(groups)
    tops = list(top.values()) if isinstance(top, Mapping) else [top]
    below = np.asarray(bottom, float)[:, None]
    if len(set(clusters.members)) < 2 or below.sum() == 0:
        reason = "it takes two groups of rows, and an effect to measure against"
        return Untestable(wording, reason, "The data are too few: add examples.")
    sign = np.sign(below.sum())
    found = clusters.ratio(sign * np.column_stack(tops).astype(float), sign * below)
    controls = list(top) if isinstance(top, Mapping) else []
    return Ratio(wording, found, clusters.members, subject, controls, within)


@dataclass(frozen=True)
class Finding:
    """A claim with its verdict. Its intervals cost far more, and are computed when asked for."""

    claim: Claim | Untestable
    smallest: Smallest
    verdict: str
    p: float | None = None
    #: The level that `p` must not exceed for support.
    level: float | None = None
    #: What to do about an open claim, where that is not to add samples.
    next_step: str | None = None

    @cached_property
    def measured(self) -> Measured:
        if isinstance(self.claim, Untestable):
            return Measured(self.claim.reason)
        return self.claim.measured(self.smallest, self.level or ALPHA)

    @cached_property
    def samples_needed(self) -> int | None:
        """The size, to two digits, at which today's estimates would decide an open claim."""
        claim, level, n = self.claim, self.level or ALPHA, self.measured.n
        if isinstance(claim, Untestable) or self.verdict != CANNOT_TELL or self.next_step:
            return None

        def decides(growth: float) -> bool:
            return claim.tested(self.smallest, growth).verdict(level) != CANNOT_TELL

        first = bisect_left(_GROWTHS, True, key=decides)
        return rounded(n * _GROWTHS[first], n) if first < len(_GROWTHS) else None

    def row(self, supply: Supply, opening: str = "") -> dict[str, Any]:
        """The finding in COLUMNS. Its sentence starts with `opening`."""
        name, found, step = self.claim.wording.claim, self.measured, None
        if self.verdict == CANNOT_TELL:
            step = self.next_step or supply.next_step(name, found.n, self.samples_needed)
        return {
            "claim": name,
            "verdict": self.verdict,
            "sentence": self._sentence(opening),
            **dict(zip(("effect", "effect_low", "effect_high"), found.effect, strict=True)),
            **{key: getattr(found, key) for key in ("n", "unit", "control", "rate", "layer")},
            **{key: getattr(self, key) for key in ("samples_needed", "p", "level")},
            "control_rate": None if found.rate is None else found.rate - found.effect.value,
            "next_step": step,
        }

    def _sentence(self, opening: str) -> str:
        _, holds, fails = self.claim.wording
        open_claim = f"this run cannot tell whether {holds}"
        start = opening + {SUPPORTED: holds, NOT_SUPPORTED: fails}.get(self.verdict, open_claim)
        grounds = self.measured.grounds
        if self.measured.effect.value is not None:
            # The last one, since a control's name may be a user's text.
            grounds = _spelled(self.measured).join(grounds.rsplit("{effect}", 1))
        return " ".join([f"{start[0].upper()}{start[1:]}: {grounds}.", *self.measured.notes])


def judged(claims: Sequence[Claim | Untestable], smallest: Smallest) -> Iterator[Finding]:
    """The findings of one family, in the order of its claims."""
    tests = {
        index: claim.tested(smallest)
        for index, claim in enumerate(claims)
        if not isinstance(claim, Untestable)
    }
    levels = dict(zip(tests, step_down([test.p for test in tests.values()]), strict=True))
    for index, claim in enumerate(claims):
        if isinstance(claim, Untestable):
            yield Finding(claim, smallest, CANNOT_TELL, next_step=claim.next_step)
        else:
            test, level = tests[index], levels[index]
            yield Finding(claim, smallest, test.verdict(level), test.p, level)


def step_down(p_values: Sequence[float]) -> list[float]:
    """The level of each test in Holm's procedure.

    The smallest p must reach ALPHA over the number of tests, and each one that passes leaves its
    share to the rest. After the first failure, all that remain keep the level at which it failed.
    """
    levels, left = [0.0] * len(p_values), len(p_values)
    for index in np.argsort(p_values, kind="stable"):
        levels[index] = ALPHA / left
        left -= p_values[index] <= levels[index]
    return levels


def _spelled(found: Measured) -> str:
    """The effect with its unit and its interval."""
    form, unit = {
        "points": ("+z.1f", " points"),
        "layers": ("z.0f", " layer" if abs(found.effect.value) == 1 else " layers"),
        "ratio": ("z.2f", ""),
    }[str(found.unit)]
    value, low, high = (format(number, form) for number in found.effect)
    return f"{value}{unit} [{low}, {high}]"
