"""How a model differs from its base, beyond the same difference between their nulls."""

from collections.abc import Iterator

import numpy as np

from brewlens.analysis import metrics
from brewlens.analysis.findings.bands import Contrast, Programs, stacked
from brewlens.analysis.findings.claims import Beats, Claim, Untestable, Wording
from brewlens.analysis.findings.evidence import Subset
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


def base_claims(
    model: Trajectories,
    base: Trajectories,
    everyone: Subset,
    programs: Programs,
    criteria: Criteria,
) -> Iterator[Claim]:
    gaps = _excesses(model, everyone, criteria) - _excesses(base, everyone, criteria)
    for index, (metric, title) in enumerate(_COMPARED.items()):
        wording = Wording(
            f"{metric.rpartition('_')[0]}_vs_base",
            f"the {title} differs from that of {base.model}",
            f"the {title} is much the same as that of {base.model}",
        )
        gap = stacked([gaps[[index]]])
        if np.isnan(gap.value).any():
            yield Untestable(wording, "in one of the two models no sample counts towards it")
            continue
        band = programs.claim(gap if metric == "accuracy_pct" else gap.cross_fitted())
        control = "the same difference with permuted answers"
        yield Beats(wording, band, ["the model minus its base"], [control], either_way=True)


def _excesses(traced: Trajectories, everyone: Subset, criteria: Criteria) -> Contrast:
    """Each of _COMPARED minus its null, as a fraction."""
    known = {metric.name: metric for metric in metrics.ratios(traced.n_layers)}
    tops, bottoms = (
        [metrics.COLUMNS.index(getattr(known[name], side)) for name in _COMPARED]
        for side in ("numerator", "denominator")
    )
    possible = metrics.contributions(verdicts_of(traced, criteria), traced.n_layers)
    scale = metrics.in_depths(np.ones(len(metrics.COLUMNS)), traced.n_layers)[tops + bottoms]
    observed, null = (
        everyone.clusters.ratio(*np.split(part * scale, 2, axis=1))
        for part in everyone.beside_null(possible[..., tops + bottoms])
    )
    return observed - null
