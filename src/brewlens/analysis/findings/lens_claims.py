"""The claims that the model's output and its lenses decide."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from brewlens.analysis.findings.bands import Contrast, stacked
from brewlens.analysis.findings.claims import Beats, Claim, Smallest, Untestable, Wording
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.analysis.findings.guesses import Copying, guesses
from brewlens.analysis.findings.onsets import BREWING, Brewing, Curve
from brewlens.core.arrays import Bools

SOLVES = Wording("solves", "the model does the task", "the model does not do the task")
BEATS_TEXT = Wording(
    "probe_beats_text",
    "a probe reads more than the text gives away",
    "no probe reads more than the text gives away",
)
DECODABLE = Wording("decodable", "CSD reads the answer", "CSD does not read the answer")
OVERPROCESSING = Wording(
    "overprocessing",
    "the output misses answers that the state holds",
    "on balance, the output does not miss answers that the state holds",
)
ERASURE = Wording(
    "erasure", "later layers erase answers", "on balance, later layers do not erase answers"
)
_ALL_SEEN = "every program also trained the probe that scored it, which may know it by heart"
#: The programs are split into so many parts, and each one's peak is chosen on the others.
_PEAK_FOLDS = 5


def lens_claims(
    evidence: Evidence,
    everyone: Subset,
    curves: Mapping[str, Curve],
    smallest: Smallest,
    causes: Sequence[str],
) -> Iterator[Claim | Untestable]:
    """The six claims in order. `causes` are sentences on why samples are Overprocessed."""
    probe, csd, copying = curves.get("probe"), curves.get("csd"), Copying.of(evidence.traced)
    yield _solves(evidence, everyone, copying)
    text = _beats_text(evidence, probe) if probe else None
    yield text or _without_probe(BEATS_TEXT, evidence)
    if csd is None:
        reason = f"no sample has CSD. {evidence.csd_note or ''}".rstrip(". ")
        step = "Give CSD a target that is not the whole prompt, as `question` or `csd.target`."
        wordings = DECODABLE, BREWING, OVERPROCESSING, ERASURE
        yield from (Untestable(wording, reason, step) for wording in wordings)
        return
    left_out = _left_out(csd, "that have no CSD")
    decodable = _decodable(csd, copying)
    notes = [*_onset(csd, decodable, smallest), *decodable.notes, *left_out]
    yield replace(decodable, notes=notes)
    if probe and text:
        yield Brewing(probe, csd, text, [*text.notes, *left_out])
    else:
        yield _without_probe(BREWING, evidence)
    yield _overprocessing(evidence, csd, [*left_out, *causes])
    yield _erasure(csd, left_out)


def _without_probe(wording: Wording, evidence: Evidence) -> Untestable:
    if reason := evidence.traced.no_probe:
        return Untestable(wording, reason)
    return Untestable(wording, _ALL_SEEN, "Set `evaluation.group_by_program` to true.")


def _solves(evidence: Evidence, everyone: Subset, copying: Copying) -> Beats:
    traced = evidence.traced
    says = (traced.outputs[:, None] == np.arange(traced.task.n_choices))[:, :, None]
    right = everyone.mean((traced.outputs == traced.labels)[:, None])
    rivals = {name: everyone.mean(guess[:, None]) for name, guess in guesses(evidence).items()}
    return _beside_copying(SOLVES, "it", right, rivals, says, everyone, copying)


def _decodable(csd: Curve, copying: Copying) -> Beats:
    null, who = {csd.subset.null_name: csd.null}, "at layer {layer} it"
    return _beside_copying(DECODABLE, who, csd.accuracy, null, csd.says, csd.subset, copying)


def _beside_copying(
    wording: Wording,
    who: str,
    right: Contrast,
    rivals: Mapping[str, Contrast],
    says: Bools,
    subset: Subset,
    copying: Copying,
) -> Beats:
    """The claim that an accuracy beats its `rivals`, and that the answers are no copies."""
    copies, notes = copying.controls(says, subset)
    pairs = {name: (right, rival) for name, rival in rivals.items()} | copies
    subjects = [f"{who} is right on {{rate}}"] * len(rivals)
    subjects += [f"where copying fails, {who} is right on {{rate}}"] * len(copies)
    return Beats(
        wording,
        stacked(ours - theirs for ours, theirs in pairs.values()),
        np.column_stack([ours.value for ours, _ in pairs.values()]),
        subjects,
        list(pairs),
        notes,
    )


def _beats_text(evidence: Evidence, probe: Curve) -> Beats:
    """N-grams can overfit to below a blind guess, so the probe must beat that too, and its null."""
    baselines = [
        probe.subset.mean(evidence.baseline_right(name)[:, None]).cross_fitted()
        for name in ("ngram", "majority")
    ]
    notes = _left_out(probe, "whose program trained their probe")
    if small := int(evidence.too_small.sum()):
        notes.append(f"{small} of {len(evidence.too_small)} classes are too small for the folds.")
    return Beats(
        BEATS_TEXT,
        stacked(probe.accuracy - rival for rival in (*baselines, probe.null)),
        probe.accuracy.value[:, None],
        ["at layer {layer} it is right on {rate}"],
        ["n-grams of the prompt", "each configuration's commonest answer", probe.subset.null_name],
        notes,
    )


def _overprocessing(evidence: Evidence, csd: Curve, notes: Sequence[str]) -> Beats:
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
        stacked([lost - by_chance, csd.accuracy - output]),
        np.column_stack([lost.value, csd.accuracy.value]),
        [
            "CSD is right at layer {layer} and the output wrong on {rate}",
            "CSD is right at layer {layer} on {rate}",
        ],
        [csd.subset.null_name, "the model's output"],
        notes,
    )


def _erasure(csd: Curve, notes: Sequence[str]) -> Beats:
    """CSD is right more often at its peak than at the last layer.

    Both have the same prior taken out, which the output has not. No program helps to choose its
    own peak, so the choice needs no correction.
    """
    clusters = csd.subset.clusters
    right = csd.subset.beside_null(csd.says)[0]
    folds = clusters.members % _PEAK_FOLDS
    peaks = np.array([right[folds != k].sum(axis=0).argmax() for k in range(_PEAK_FOLDS)])[folds]
    at_peak = clusters.mean(np.take_along_axis(right, peaks[:, None], axis=1))
    return Beats(
        ERASURE,
        stacked([at_peak - csd.accuracy[[-1]]]),
        at_peak.value[:, None],
        ["at its peak, around layer {layer}, CSD is right on {rate}"],
        ["CSD at the last layer"],
        notes,
        layer=int(np.bincount(peaks).argmax()),
    )


def _onset(curve: Curve, decodable: Beats, smallest: Smallest) -> list[str]:
    """Where CSD starts to beat its null, and why the claim quotes an earlier layer, if it does."""
    first, low, high = curve.onset(smallest)
    if first is None:
        return []
    sentence = f"It beats its null from layer {first} [{low}, {high}]"
    if decodable.best_row >= first:
        return [f"{sentence}."]
    peak = first + int(curve.excess.contrast.value[first:].argmax())
    return [f"{sentence}, but may be copying there: {decodable.at(peak).grounds}."]


def _left_out(curve: Curve, why: str) -> list[str]:
    count = int(np.count_nonzero(~curve.subset.rows))
    return [f"This is without the {count:,} sample{'s' * (count > 1)} {why}."] if count else []
