"""The claims that edits decide: each intervention against its shams, and the hand-over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Band, Contrast, Programs, stacked
from brewlens.analysis.findings.claims import (
    ALPHA,
    Beats,
    Claim,
    Measured,
    Smallest,
    Tested,
    Untestable,
    Wording,
)
from brewlens.analysis.findings.evidence import Evidence
from brewlens.analysis.findings.tails import critical_score
from brewlens.analysis.intervals import Estimate
from brewlens.causal.catalogue import INTERVENTIONS
from brewlens.causal.handover.following import ONE_CAUSE, follows, null_rates, permutation_p
from brewlens.causal.intervention import SELECTION, SHAM_TITLES
from brewlens.core.arrays import Doubles

_NAMED = {each.name: each for each in INTERVENTIONS}
_NO_SAMPLE = (
    "The data are too few, or of an earlier release: run it again on more examples, so that the "
    "experiment and each of its shams find some that they can use."
)
HANDOVER = Wording(
    "handover",
    "the model follows a changed value and hands it over",
    "the model does not follow a changed value",
)
_KINDS = "the changes", "the swaps, which copying fails"
_CONTROL = "relabelled answers"


def causal_claims(evidence: Evidence, programs: Programs) -> Iterator[Claim | Untestable]:
    """A claim for each intervention, in the paper's own condition, and then the hand-over's."""
    for name, rows in evidence.interventions.items():
        title, shams = _NAMED[name].title, _NAMED[name].shams
        wording = Wording(name, f"{title} beats its shams", f"{title} does not beat its shams")
        if evidence.skipped and rows.is_empty():
            yield Untestable(wording, evidence.skipped)
        elif rows.is_empty():
            yield Untestable(wording, "it was run on no sample", _NO_SAMPLE)
        elif lacking := sorted(set(shams) - set(rows["sham"])):
            yield Untestable(wording, f"it was not run beside the sham `{lacking[0]}`", _NO_SAMPLE)
        else:
            where = f"in the paper's condition ({rows['condition'][0]})"
            gain = f"{where} its gain over a random donor differs from that of"
            yield Beats(
                wording,
                stacked(_over(sham, rows, programs) for sham in shams),
                np.array([_rate(sham, rows) for sham in shams]),
                [gain if sham == SELECTION else f"{where} {{rate}} are right" for sham in shams],
                [SHAM_TITLES[sham] for sham in shams],
            )
    if evidence.pairs is not None and evidence.skipped:
        yield Untestable(HANDOVER, evidence.skipped)
    elif evidence.pairs is not None:
        yield _handover(evidence.pairs, evidence.traced.task.answers, programs)


def _rate(sham: str, rows: pl.DataFrame) -> float:
    """The treatment's rate on the samples of this sham. A difference of two gains has none."""
    return np.nan if sham == SELECTION else float(rows.filter(sham=sham)["right"].to_numpy().mean())


def _over(sham: str, rows: pl.DataFrame, programs: Programs) -> Contrast:
    """The mean gain, less that of the false answers if the sham has any."""
    names, values, fake = (rows[name].to_numpy() for name in ("program", "value", "false_answer"))
    own = rows["sham"].to_numpy() == sham
    true, false = (
        programs.of(names[side]).mean(values[side, None]) for side in (own & ~fake, own & fake)
    )
    return true - false if false.n.any() else true


@dataclass(frozen=True)
class Follows:
    """Each kind of pair is followed more often than with relabelled answers: a permutation test."""

    #: [kinds]: the share that is followed, less a half.
    leads: Band
    rates: Doubles
    #: [kinds, draws]
    nulls: Doubles
    layer: float | None
    notes: Sequence[str]
    wording: Wording = HANDOVER

    def tested(self, smallest: Smallest, growth: float = 1.0) -> Tested:
        p = max(map(permutation_p, self.rates, self._nulls(growth)))
        return Tested(p, bool(self.leads.below(smallest.effect, growth).max() > self._for_denial))

    def measured(self, smallest: Smallest, level: float) -> Measured:
        # The rate passes this draw of its null exactly if its p is within the level.
        needed = np.sort(self.nulls, axis=1)[:, -int(level * (1 + self.nulls.shape[1]))]
        weakest = int(self.rates.argmin())
        rate = 100 * float(self.rates[weakest])
        low, high = max((self.rates - needed).min(), -0.5), self.leads.high(self._for_denial).min()
        effect = Estimate(rate - 50, min(100 * float(low), rate - 50), 100 * float(high))
        grounds = (
            f"it follows {rate:.1f}% of {_KINDS[weakest]}, against 50.0% for {_CONTROL}, "
            "a difference of {effect}"
        )
        n = int(self.leads.contrast.n[weakest])
        return Measured(grounds, n, effect, "points", _CONTROL, rate, self.layer, self.notes)

    @property
    def _for_denial(self) -> float:
        return critical_score(ALPHA / len(self.rates))

    def _nulls(self, growth: float) -> Doubles:
        """A random network follows some changes every time, which more programs do not average
        away. So only the part of the null's spread that coins would have shrinks."""
        if growth == 1:
            return self.nulls
        coins = np.minimum(
            0.25 / self.leads.contrast.programs / (self.nulls.var(axis=1) + 1e-12), 1
        )
        return np.asarray(0.5 + (self.nulls - 0.5) * np.sqrt(1 - coins + coins / growth)[:, None])


def _handover(
    pairs: pl.DataFrame, answers: Sequence[str], programs: Programs
) -> Follows | Untestable:
    """`pairs` are one task's rows of handover.parquet. The swaps must be followed too."""
    changed, swapped = pairs.filter(ONE_CAUSE), pairs.filter(~ONE_CAUSE)
    if changed.is_empty():
        step = "Add the columns `counterfactual` and `counterfactual_answer` to the data."
        return Untestable(HANDOVER, "no scored sample has a counterfactual twin", step)
    kinds = [changed, swapped] if swapped.height else [changed]
    leads = (programs.of(k["program"]).mean(follows(k["shift"])[:, None] - 0.5) for k in kinds)
    notes = [] if swapped.height else ["Without swap twins, it may only copy."]
    if (layer := changed.select(pl.median("handover")).item()) is not None:
        count = changed["handover"].count()
        notes.append(
            f"In {count:,} pairs above the noise, the median hand-over is at layer {layer:g}."
        )
    return Follows(
        Band(stacked(lead[0] for lead in leads), limit=0.5),
        np.array([follows(kind["shift"]).mean() for kind in kinds]),
        np.array([null_rates(kind, answers) for kind in kinds]),
        layer,
        notes,
    )
