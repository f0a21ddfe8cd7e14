"""How a model differs from its base, beyond the same difference between their nulls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from brewlens.analysis import metrics
from brewlens.analysis.findings.bands import Band, Contrast
from brewlens.analysis.findings.claims import ALPHA, Measured, Smallest, Tested, Untestable, Wording
from brewlens.analysis.findings.evidence import Subset
from brewlens.analysis.findings.tails import critical_score
from brewlens.analysis.intervals import Estimate
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import Trajectories

#: The brewing duration is not among them: its excess over the null is no evidence of anything.
_COMPARED = {
    "accuracy_pct": "accuracy",
    "resolved_pct": "share of Resolved",
    "overprocessed_pct": "share of Overprocessed",
    "misresolved_pct": "share of Misresolved",
    "unresolved_pct": "share of Unresolved",
    "no_brewing_pct": "share of No brewing",
    "fpcl_norm": "mean depth of FPCL",
    "fjc_norm": "mean depth of FJC",
}
_CONTROL = "the same difference with permuted answers"


@dataclass(frozen=True)
class Differs:
    """A difference is not zero, in either direction. It is denied if it is small in both."""

    wording: Wording
    #: The difference, as a band of one estimate.
    gap: Band

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        apart = max(self.gap.above(0, growth).item(), self.gap.below(0, growth).item())
        within = self.gap.above(-smallest.effect, growth), self.gap.below(smallest.effect, growth)
        return Tested(
            min(2 * float(ndtr(-apart)), 1), np.min(within).item() > critical_score(ALPHA)
        )

    def measured(self, smallest: Smallest, level: float) -> Measured:
        critical = critical_score(ALPHA if self.tested(smallest).denied else level / 2)
        numbers = self.gap.contrast.value, self.gap.low(critical), self.gap.high(critical)
        effect = Estimate(*(100 * number.item() for number in numbers))
        grounds = f"the model minus its base differs from {_CONTROL} by {{effect}}"
        return Measured(grounds, self.gap.contrast.n.item(), effect, "points", _CONTROL)


def base_claims(
    model: Trajectories, base: Trajectories, everyone: Subset, criteria: Criteria
) -> Iterator[Differs | Untestable]:
    gaps = _excesses(model, everyone, criteria) - _excesses(base, everyone, criteria)
    for index, (metric, title) in enumerate(_COMPARED.items()):
        wording = Wording(
            f"{metric.rpartition('_')[0]}_vs_base",
            f"the {title} differs from that of {base.model}",
            f"the {title} is much the same as that of {base.model}",
        )
        gap = gaps[[index]]
        if np.isnan(gap.value).any():
            reason = "in one of the two models no sample counts towards it"
            yield Untestable(wording, reason, "The data are too few: add examples.")
        else:
            yield Differs(wording, Band(gap if metric == "accuracy_pct" else gap.cross_fitted()))


def _excesses(traced: Trajectories, everyone: Subset, criteria: Criteria) -> Contrast:
    """Each of _COMPARED minus its null, as a fraction."""
    known = {metric.name: metric for metric in metrics.ratios(traced.n_layers)}
    tops, bottoms = zip(*(known[name].columns for name in _COMPARED), strict=True)
    columns = [*tops, *bottoms]
    possible = metrics.contributions(verdicts_of(traced, criteria), traced.n_layers)
    scale = metrics.in_depths(np.ones(len(metrics.COLUMNS)), traced.n_layers)[columns]
    observed, null = (
        everyone.clusters.ratio(*np.split(part * scale, 2, axis=1))
        for part in everyone.beside_null(possible[..., columns])
    )
    return observed - null
