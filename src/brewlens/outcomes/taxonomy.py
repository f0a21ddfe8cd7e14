"""Onsets and outcomes (Equations 3 to 6), from the two lenses and the model's output."""

import math
from dataclasses import dataclass

import numpy as np

from brewlens.core.arrays import Bools, Doubles, Floats, Ints

OUTCOMES = ("resolved", "overprocessed", "misresolved", "unresolved", "no_brewing")
#: The outcomes of the samples that have an FPCL.
BREWING_OUTCOMES = OUTCOMES[:-1]
RESOLVED, OVERPROCESSED, MISRESOLVED, UNRESOLVED, NO_BREWING = range(len(OUTCOMES))
#: In place of an outcome, for a sample without CSD.
UNLABELLED = -1

#: Each duration is its first onset minus its second.
DURATIONS = {
    "delta_brew": ("fjc", "fpcl"),
    "onset_gap": ("csd_onset", "fpcl"),
    "stable_gap": ("stable_csd_onset", "stable_probe_onset"),
}


@dataclass(frozen=True)
class Criteria:
    """The `outcomes` section of the config."""

    misresolved_confidence: float = 0.5
    tail_fraction: float = 0.75
    probe_confidence: float = 0.0
    stable_layers: int = 3


@dataclass(frozen=True)
class Verdicts:
    """What each sample would be called under each possible answer: [n, answers] arrays.

    The true answer picks one column per row, and the permutation null picks others.
    """

    #: Onsets and durations by name, in layers. NaN is undefined.
    layers: dict[str, Floats]
    correct: Bools
    #: Indices into OUTCOMES, or UNLABELLED.
    outcome: Ints
    #: [n]: the same for every answer.
    tail_confidence: Doubles
    probed: bool = True


def tail_window(n_layers: int, fraction: float = Criteria.tail_fraction) -> slice:
    """W of Equation 6: the layers from ⌊fraction·L⌋ on, and always the last."""
    # Rounding first keeps 0.7 × 90 = 62.99999999999999 at layer 63.
    return slice(min(math.floor(round(fraction * n_layers, 9)), n_layers - 1), n_layers)


def tail_confidence(
    csd: Floats, n_answers: int, fraction: float = Criteria.tail_fraction
) -> Doubles:
    """The largest mean CSD probability of an answer over the tail window: [n, L, k] to [n]."""
    tail = csd[:, tail_window(csd.shape[1], fraction), :n_answers]
    return np.asarray(tail.mean(axis=1, dtype=np.float64).max(axis=1))


def chosen(lens: Floats, n_answers: int, confidence: float = 0.0) -> Bools:
    """[n, answers, L]: is this answer the lens's argmax, with at least `confidence`?"""
    top = np.where(lens.max(axis=2) >= confidence, lens.argmax(axis=2), -1)
    return np.asarray(top[:, None, :] == np.arange(n_answers)[:, None])


def onset(right: Bools, run: int = 1) -> Floats:
    """The first layer (last axis) that starts `run` right layers in a row, or NaN."""
    starts = right.shape[-1] - run + 1
    if starts < 1:
        return np.full(right.shape[:-1], np.nan, dtype=np.float32)
    begins = np.logical_and.reduce([right[..., step : step + starts] for step in range(run)])
    return np.where(begins.any(axis=-1), begins.argmax(axis=-1), np.nan).astype(np.float32)


def classify(fpcl: Floats, fjc: Floats, correct: Bools, confident: Bools) -> Ints:
    """Equation 6, and no_brewing where there is no FPCL. Gives indices into OUTCOMES."""
    joint = ~np.isnan(fjc)
    return np.select(
        [np.isnan(fpcl), joint & correct, joint, confident],
        [NO_BREWING, RESOLVED, OVERPROCESSED, MISRESOLVED],
        UNRESOLVED,
    )


def verdicts(
    probe: Floats | None,
    csd: Floats,
    outputs: Ints,
    n_answers: int,
    criteria: Criteria,
    confidence: Doubles | None = None,
) -> Verdicts:
    """FPCL (Equation 3), FJC (4), Δbrew (5), the stable onsets and the outcome (6).

    The lenses are [n, L, classes]. `outputs` is the index of the answer that the model gave,
    and anything else where it gave none. `confidence` replaces CSD's `tail_confidence`.
    Without a probe, CSD's own onset decides the outcome in place of FJC.
    """
    by_csd = chosen(csd, n_answers)
    by_probe = np.zeros_like(by_csd)
    if probe is not None:
        by_probe = chosen(probe, n_answers, criteria.probe_confidence)
    layers = {
        "fpcl": onset(by_probe),
        "fjc": onset(by_probe & by_csd),
        "csd_onset": onset(by_csd),
        "stable_probe_onset": onset(by_probe, criteria.stable_layers),
        "stable_csd_onset": onset(by_csd, criteria.stable_layers),
    }
    layers |= {name: layers[end] - layers[start] for name, (end, start) in DURATIONS.items()}
    correct = outputs[:, None] == np.arange(n_answers)
    if confidence is None:
        confidence = tail_confidence(csd, n_answers, criteria.tail_fraction)
    confident = confidence[:, None] >= criteria.misresolved_confidence
    if probe is None:
        outcome = classify(np.zeros_like(layers["fpcl"]), layers["csd_onset"], correct, confident)
    else:
        outcome = classify(layers["fpcl"], layers["fjc"], correct, confident)
    outcome[np.isnan(confidence)] = UNLABELLED
    return Verdicts(layers, correct, outcome, confidence, probe is not None)
