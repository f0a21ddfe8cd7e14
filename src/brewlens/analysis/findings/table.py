"""The tables `findings`, `lens_onsets` and `lens_bands`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Programs, critical_value
from brewlens.analysis.findings.base_claims import base_claims
from brewlens.analysis.findings.causal_claims import causal_claims
from brewlens.analysis.findings.claims import (
    CANNOT_TELL,
    NOT_SUPPORTED,
    SUPPORTED,
    Claim,
    Finding,
    Standard,
    Untestable,
)
from brewlens.analysis.findings.degenerate import GUESSABLE, KINDS, degeneracy
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.handover_claim import HANDOVER, handover_claim
from brewlens.analysis.findings.lens_claims import lens_claims, solves
from brewlens.analysis.findings.onsets import SUMMARY, Curve, readings
from brewlens.outcomes.causes import causes, described
from brewlens.outcomes.taxonomy import Criteria

_FINDINGS = pl.Schema(
    [
        *((name, pl.String()) for name in ("model", "task", "claim", "verdict", "sentence")),
        ("n", pl.Int64()),
        *((name, pl.Float64()) for name in ("effect", "effect_low", "effect_high")),
        *((name, pl.String()) for name in ("unit", "control", "degenerate")),
        ("samples_needed", pl.Int64()),
    ]
)


@dataclass(frozen=True)
class _Case:
    """One model on one task, waiting for the run's critical value."""

    model: str
    task: str
    claims: list[Claim]
    curves: dict[str, Curve]
    degenerate: str | None


def findings_tables(
    tasks: Iterable[tuple[pl.Series, Sequence[Evidence]]],
    criteria: Criteria,
    thresholds: Mapping[str, Any],
    seed: int,
) -> dict[str, pl.DataFrame]:
    """`tasks` gives each task's programs and every model's evidence on it.

    `thresholds` is the `findings` section of the config.
    """
    cases: list[_Case] = []
    largest = []
    for names, models in tasks:
        programs = Programs(models[0].traced.task.name, names, seed)
        cases += _cases(models, programs, criteria)
        largest.append(programs.largest)
    order = list(dict.fromkeys(case.model for case in cases))
    cases.sort(key=lambda case: order.index(case.model))
    smallest = thresholds["smallest_effect"] / 100, thresholds["smallest_gap"]
    standard = Standard(critical_value(largest), *smallest)

    rows = [_row(case, claim.judged(standard)) for case in cases for claim in case.claims]
    curves = [
        ({"model": case.model, "task": case.task, "lens": lens}, curve)
        for case in cases
        for lens, curve in case.curves.items()
    ]
    return {
        "findings": pl.DataFrame(rows, _FINDINGS, orient="row"),
        "lens_onsets": pl.DataFrame(
            [(*keys.values(), *curve.summary(standard)) for keys, curve in curves],
            dict.fromkeys(["model", "task", "lens"], pl.String) | SUMMARY,
            orient="row",
        ),
        "lens_bands": pl.concat(
            pl.DataFrame(keys | curve.by_layer(standard)) for keys, curve in curves
        ),
    }


def _cases(models: Sequence[Evidence], programs: Programs, criteria: Criteria) -> Iterator[_Case]:
    named = {each.traced.model: each.traced for each in models}
    for evidence in models:
        traced = evidence.traced
        everyone = Subset(traced, np.ones(traced.samples.height, bool), programs)
        lenses = readings(evidence, everyone, programs)
        split = described(causes(traced, criteria))
        claims: list[Claim] = [
            solves(evidence, everyone, programs),
            *lens_claims(evidence, lenses, programs, split and f"; {split}"),
            *causal_claims(evidence, programs),
        ]
        if evidence.pairs is not None and evidence.skipped:
            claims.append(Untestable(HANDOVER, evidence.skipped))
        elif evidence.pairs is not None:
            claims.append(handover_claim(evidence.pairs, traced.task.answers, programs))
        if evidence.base is not None:
            claims += base_claims(traced, named[evidence.base], everyone, programs, criteria)
        curves = {lens: Curve.of(reading) for lens, reading in lenses.items()}
        yield _Case(traced.model, traced.task.name, claims, curves, degeneracy(evidence, everyone))


def _row(case: _Case, found: Finding) -> tuple[Any, ...]:
    if case.degenerate and (found.verdict != NOT_SUPPORTED or case.degenerate == GUESSABLE):
        # More samples can only show that a weak model is not at chance.
        curable = case.degenerate == "at_chance" and found.wording.claim == "solves"
        needed = found.samples_needed if curable else None
        found = replace(found, verdict=CANNOT_TELL, samples_needed=needed)
    keys = case.model, case.task, found.wording.claim, found.verdict
    rest = found.unit, found.control, case.degenerate, found.samples_needed
    return *keys, _sentence(found, case.degenerate), found.n, *found.effect, *rest


def _sentence(found: Finding, degenerate: str | None) -> str:
    start = {
        SUPPORTED: found.wording.holds,
        NOT_SUPPORTED: found.wording.fails,
        CANNOT_TELL: f"this run cannot tell whether {found.wording.holds}",
    }[found.verdict]
    if degenerate:
        start = f"the study is degenerate, since {KINDS[degenerate]}, and {start}"
    end = ""
    if found.samples_needed:
        end = f"; about {found.samples_needed:,} samples would decide it, against {found.n:,} now"
    return f"{start[0].upper()}{start[1:]}: {found.grounds}{end}."
