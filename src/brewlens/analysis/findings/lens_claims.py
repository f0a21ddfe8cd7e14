"""The claims that the model's output and its lenses decide."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from brewlens.analysis.findings.bands import Programs, stacked
from brewlens.analysis.findings.brewing import BREWING, Brewing
from brewlens.analysis.findings.claims import Beats, Claim, Finding, Standard, Untestable, Wording
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.guesses import guesses
from brewlens.analysis.findings.onsets import Curve, Reading

SOLVES = Wording("solves", "the model does the task", "the model does not do the task")
BEATS_TEXT = Wording(
    "probe_beats_text",
    "a probe reads more than the text gives away",
    "no probe reads more than the text gives away",
)
DECODABLE = Wording("decodable", "CSD reads the answer", "CSD does not read the answer")
OVERPROCESSING = Wording(
    "overprocessing",
    "answers are found and then lost",
    "on balance, answers are not found and then lost",
)
_ALL_SEEN = (
    "every program also trained the probe that scored it, so the probe may have learnt them by "
    "heart (set evaluation.group_by_program)"
)


def lens_claims(
    evidence: Evidence, lenses: Mapping[str, Reading], programs: Programs, causes: str
) -> Iterator[Claim]:
    """`causes` says what lies behind the label Overprocessed."""
    probe, csd = lenses.get("probe"), lenses.get("csd")
    no_csd = f"no sample has CSD. {evidence.csd_note or ''}".rstrip(". ")
    no_probe = evidence.traced.no_probe or _ALL_SEEN
    text = probe and _beats_text(evidence, probe, programs)
    yield text or Untestable(BEATS_TEXT, no_probe)
    if csd is None:
        yield from (Untestable(each, no_csd) for each in (DECODABLE, BREWING, OVERPROCESSING))
        return
    left_out = _left_out(csd, "that have no CSD")
    yield _Decodable(_beats_null(csd, programs, left_out), Curve.of(csd))
    if probe and text:
        yield Brewing(Curve.of(probe), Curve.of(csd), text.band, text.remark + left_out)
    else:
        yield Untestable(BREWING, no_probe)
    yield _overprocessing(evidence, csd, programs, left_out + causes)


def solves(evidence: Evidence, everyone: Subset, programs: Programs) -> Beats:
    traced = evidence.traced
    right, rivals = traced.outputs == traced.labels, guesses(evidence)
    leads = everyone.mean(right[:, None] - np.column_stack(list(rivals.values())))
    return Beats(
        SOLVES,
        programs.claim(stacked(leads[[index]] for index in range(len(rivals)))),
        ["it is right on {rate}"],
        list(rivals),
        np.full((1, len(rivals)), right.mean()),
    )


def _beats_text(evidence: Evidence, probe: Reading, programs: Programs) -> Beats:
    """N-grams can overfit to below a blind guess, so the probe must beat that too, and its null."""
    baselines = [
        probe.subset.mean(evidence.baseline_right(name)[:, None]).cross_fitted()
        for name in ("ngram", "majority")
    ]
    band = programs.claim(stacked(probe.accuracy - rival for rival in (*baselines, probe.null)))
    remark = _left_out(probe, "whose program trained their probe")
    if small := int(evidence.too_small.sum()):
        remark += f", with {small} of {len(evidence.too_small)} classes too small for the folds"
    return Beats(
        BEATS_TEXT,
        band,
        ["at layer {option} it is right on {rate}"],
        ["n-grams of the prompt", "each configuration's commonest answer", probe.subset.null_name],
        np.broadcast_to(probe.accuracy.value[:, None], band.value.shape),
        remark=remark,
    )


def _beats_null(csd: Reading, programs: Programs, remark: str) -> Beats:
    band = programs.claim(stacked([csd.accuracy - csd.null]))
    subject, null = "at layer {option} it is right on {rate}", csd.subset.null_name
    return Beats(DECODABLE, band, [subject], [null], csd.accuracy.value[:, None], remark=remark)


class _Decodable:
    """Adds the onset to the sentence."""

    def __init__(self, beats: Beats, curve: Curve) -> None:
        self.beats, self.curve = beats, curve

    def judged(self, standard: Standard) -> Finding:
        found, onset = self.beats.judged(standard), self.curve.onset(standard)
        if onset.value is None:
            return found
        start = f"it beats its null from layer {onset.value} [{onset.low}, {onset.high}], and"
        return replace(found, grounds=f"{start} {found.grounds}")


def _overprocessing(evidence: Evidence, csd: Reading, programs: Programs, remark: str) -> Beats:
    """At some layer CSD has answers that the output lacks: more than by chance, and on balance.

    The label's own excess would not do. A probe that is right makes every lucky layer of CSD an
    FJC, and two noisy read-outs of one state each get answers that the other misses.
    """
    traced = evidence.traced
    missed = traced.outputs[:, None] != np.arange(traced.task.n_choices)
    parts = csd.subset.beside_null(csd.says & missed[:, :, None])
    lost, by_chance = map(csd.subset.clusters.mean, parts)
    output = csd.subset.mean((traced.outputs == traced.labels)[:, None])
    return Beats(
        OVERPROCESSING,
        programs.claim(stacked([lost - by_chance, csd.accuracy - output])),
        [
            "CSD is right at layer {option} and the output wrong on {rate}",
            "CSD is right at layer {option} on {rate}",
        ],
        [csd.subset.null_name, "the model's output"],
        np.column_stack([lost.value, csd.accuracy.value]),
        remark=remark,
    )


def _left_out(reading: Reading, why: str) -> str:
    count = int(np.count_nonzero(~reading.subset.rows))
    return f", without the {count:,} sample{'s' * (count > 1)} {why}" if count else ""
