"""Equations 3 to 6, against worked cases and a sample-by-sample transcription."""

import numpy as np
import pytest
from synthetic import TASKS, simulate, simulate_examples

from brewlens.core.task import Task
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria, onset, tail_window, verdicts


def lens(choices, confidence=0.75, classes=4):
    """[1, L, classes] that picks `choices`. With three answers, class 3 is the residual one."""
    rest = (1 - confidence) / (classes - 1)
    return np.where(np.eye(classes)[choices], confidence, rest).astype(np.float32)[None]


@pytest.mark.parametrize(
    ("probe", "csd", "output", "expected"),
    [
        ([1, 0, 0, 0], lens([1, 1, 1, 0]), 0, ("resolved", 1, 3)),
        ([0, 0, 0, 0], lens([0, 1, 1, 1]), 1, ("overprocessed", 0, 0)),
        ([0, 0, 0, 0], lens([0, 0, 0, 0]), 3, ("overprocessed", 0, 0)),
        # Each lens is right somewhere, but never at the same layer.
        ([1, 0, 1, 1], lens([0, 1, 2, 2]), 0, ("misresolved", 1, None)),
        ([1, 0, 1, 1], lens([1, 1, 1, 1], 0.5), 1, ("misresolved", 1, None)),
        ([1, 0, 1, 1], lens([1, 1, 1, 1], 0.49), 1, ("unresolved", 1, None)),
        # Confidence in the residual class is confidence in no answer.
        ([1, 0, 1, 1], lens([3, 3, 3, 3], 0.97), 1, ("unresolved", 1, None)),
        ([3, 3, 1, 2], lens([0, 0, 0, 0]), 0, ("no_brewing", None, None)),
    ],
)
def test_worked_cases(probe, csd, output, expected):
    found = verdicts(lens(probe), csd, np.array([output]), 3, Criteria())
    layers = [found.layers[name][0, 0] for name in ("fpcl", "fjc")]
    assert (
        OUTCOMES[found.outcome[0, 0]],
        *(None if np.isnan(x) else x for x in layers),
    ) == expected


def test_tail_confidence_takes_the_mean_before_the_maximum():
    csd = lens([0] * 6 + [1, 2], 0.85)
    found = verdicts(lens([0] * 8), csd, np.array([0]), 3, Criteria())
    assert found.tail_confidence == pytest.approx([0.45])


@pytest.mark.parametrize(
    ("layers", "fraction", "start"), [(28, 0.75, 21), (30, 0.75, 22), (1, 0.75, 0), (90, 0.7, 63)]
)
def test_tail_window(layers, fraction, start):
    assert tail_window(layers, fraction) == slice(start, layers)


def test_a_stable_run_must_fit_in_the_model():
    right = np.array([1, 0, 1, 1, 0, 1, 1, 1], dtype=bool)
    np.testing.assert_equal(
        [onset(right, run) for run in (1, 2, 3, 4, 9)], [0, 2, 5, np.nan, np.nan]
    )


def transcribed(probe, csd, answer, correct, n_answers, criteria):
    def first(flags, run=1):
        return next((i for i in range(len(flags) - run + 1) if all(flags[i : i + run])), None)

    def minus(end, start):
        return None if None in (end, start) else end - start

    by_probe = [p.argmax() == answer and p.max() >= criteria.probe_confidence for p in probe]
    by_csd = [c.argmax() == answer for c in csd]
    fpcl, fjc = first(by_probe), first([p and c for p, c in zip(by_probe, by_csd, strict=True)])
    tail = csd[int(criteria.tail_fraction * len(csd)) :]
    confident = max(tail[:, t].mean() for t in range(n_answers)) >= criteria.misresolved_confidence
    if fpcl is None:
        outcome = "no_brewing"
    elif fjc is not None:
        outcome = "resolved" if correct else "overprocessed"
    else:
        outcome = "misresolved" if confident else "unresolved"
    stable = [first(flags, criteria.stable_layers) for flags in (by_csd, by_probe)]
    return outcome, fpcl, fjc, minus(fjc, fpcl), minus(first(by_csd), fpcl), minus(*stable)


@pytest.mark.parametrize("task", [TASKS["loop"], Task("choice", "Choice", tuple("ABCD"))])
@pytest.mark.parametrize("criteria", [Criteria(), Criteria(0.35, 0.5, 0.3, 2)])
def test_labels_match_the_transcription(task, criteria):
    size = 8 if task.dimensions else 200
    examples = simulate_examples(task, size, np.random.default_rng(0)).filter(residual=False)
    traced = simulate(task, examples, layers=10, skill=0.5)
    labels = label_frame(traced, criteria)
    correct = traced.samples["output"] == traced.samples["answer"]
    expected = [
        transcribed(*sample, len(task.answers), criteria)
        for sample in zip(traced.probe, traced.csd, traced.labels, correct, strict=True)
    ]
    columns = "outcome", "fpcl", "fjc", "delta_brew", "onset_gap", "stable_gap"
    assert labels.select(columns).rows() == expected
    assert set(labels["outcome"]) == set(OUTCOMES)
    assert labels["onset_gap"].min() < 0 <= labels["delta_brew"].min()
