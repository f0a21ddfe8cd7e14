"""The tables `findings`, `lens_onsets` and `lens_bands`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Programs
from brewlens.analysis.findings.base_claims import base_claims
from brewlens.analysis.findings.causal_claims import causal_claims
from brewlens.analysis.findings.claims import CANNOT_TELL, NOT_SUPPORTED, Smallest
from brewlens.analysis.findings.degenerate import AT_CHANCE, CURES, GUESSABLE, KINDS, degeneracy
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.family import COLUMNS, Finding, judged
from brewlens.analysis.findings.lens_claims import SOLVES, lens_claims
from brewlens.analysis.findings.onsets import SUMMARY, Curve, lens_curves
from brewlens.core.settings import FindingsSettings
from brewlens.outcomes.causes import causes, described
from brewlens.outcomes.taxonomy import Criteria

_KEYS = dict.fromkeys(["model", "task"], pl.String)


@dataclass(frozen=True)
class Judgement:
    """What was found of one model on one task. It depends on no other model, but for its base."""

    evidence: Evidence
    findings: list[Finding]
    curves: dict[str, Curve]
    degenerate: str | None
    smallest: Smallest

    def tables(self) -> dict[str, pl.DataFrame]:
        keys = {"model": self.evidence.traced.model, "task": self.evidence.traced.task.name}
        kind, curves = self.degenerate, self.curves.items()
        opening = f"the study is degenerate, since {KINDS[kind]}, and " if kind else ""
        rows = (found.row(self.evidence.supply, opening) for found in self.findings)
        onsets = [(*keys.values(), lens, *curve.summary(self.smallest)) for lens, curve in curves]
        return {
            "findings": pl.DataFrame(
                [keys | r | {"degenerate": kind} for r in rows], _KEYS | COLUMNS
            ),
            "lens_onsets": pl.DataFrame(
                onsets, _KEYS | {"lens": pl.String} | SUMMARY, orient="row"
            ),
            "lens_bands": pl.concat(
                pl.DataFrame(keys | {"lens": lens} | curve.by_layer()) for lens, curve in curves
            ),
        }


def findings_tables(
    tasks: Iterable[Sequence[Evidence]], criteria: Criteria, thresholds: FindingsSettings
) -> dict[str, pl.DataFrame]:
    """The three tables. `tasks` gives, task by task, the evidence of every model."""
    by_model: dict[str, list[dict[str, pl.DataFrame]]] = {}
    for models in tasks:
        for found in judgements(models, criteria, thresholds):
            by_model.setdefault(found.evidence.traced.model, []).append(found.tables())
    studies = [made for own in by_model.values() for made in own]
    return {name: pl.concat(made[name] for made in studies) for name in studies[0]}


def judgements(
    models: Sequence[Evidence], criteria: Criteria, thresholds: FindingsSettings
) -> Iterator[Judgement]:
    """Judge each model of one task."""
    smallest = Smallest(thresholds["smallest_effect"] / 100, thresholds["smallest_gap"])
    named = {each.traced.model: each.traced for each in models}
    for evidence in models:
        traced = evidence.traced
        programs = Programs(sorted(traced.samples["program"]))
        everyone = Subset(traced, np.ones(traced.samples.height, bool), programs)
        curves = lens_curves(evidence, everyone)
        split = described(causes(traced, criteria))
        claims = [
            *lens_claims(evidence, everyone, curves, smallest, split),
            *causal_claims(evidence, programs),
        ]
        found = list(judged(claims, smallest))
        if evidence.base:  # A family of their own, so that naming a base changes no other verdict.
            compared = base_claims(traced, named[evidence.base], everyone, criteria)
            found += judged(list(compared), smallest)
        if kind := degeneracy(evidence, everyone):
            found = [_withheld(each, kind) for each in found]
        yield Judgement(evidence, found, curves, kind, smallest)


def _withheld(found: Finding, degenerate: str) -> Finding:
    """A degenerate study supports nothing."""
    if found.verdict == NOT_SUPPORTED and degenerate != GUESSABLE:
        return found
    # More samples can only show that a weak model is not at chance.
    if (degenerate, found.claim.wording, found.verdict) == (AT_CHANCE, SOLVES, CANNOT_TELL):
        return found
    return replace(found, verdict=CANNOT_TELL, next_step=CURES[degenerate])
