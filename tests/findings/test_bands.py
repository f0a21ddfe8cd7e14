"""The simultaneous intervals, against SciPy and against cases worked by hand."""

import numpy as np
import pytest
from scipy import stats

from brewlens.analysis.findings.bands import UNCORRECTED, Programs, critical_value, stacked
from brewlens.analysis.findings.claims import Beats, Standard, Wording, verdict


def measured(values, names=None, task="task"):
    names = np.arange(len(values)).astype(str) if names is None else names
    programs = Programs(task, names, seed=0)
    return programs, programs.of(names).mean(values)


def test_an_interval_is_scipys_bootstrap_over_programs():
    rng = np.random.default_rng(0)
    sizes, right = rng.integers(1, 6, 400), (rng.random(400) < 0.4).astype(float)
    names = np.repeat(np.arange(400), sizes).astype(str)
    _, contrast = measured(np.repeat(right, sizes)[:, None], names)
    expected = stats.bootstrap(
        (right * sizes, sizes), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=0
    )
    _, low, high = contrast.band().at(UNCORRECTED)
    assert (low[0], high[0]) == pytest.approx(expected.confidence_interval, abs=0.003)


def test_the_critical_value_is_sidaks_for_independent_estimates_and_ignores_copies():
    values = np.random.default_rng(0).standard_normal((3000, 20))
    tasks = [measured(values, task=name) for name in "abc"]
    for programs, contrast in tasks:
        programs.claim(contrast)
    sidak = stats.norm.isf((1 - 0.95 ** (1 / 60)) / 2)
    assert critical_value(p.largest for p, _ in tasks) == pytest.approx(sidak, abs=0.08)

    programs, copies = measured(np.tile(values[:, :1], 50))
    programs.claim(copies)
    assert critical_value([programs.largest]) == pytest.approx(1.96, abs=0.1)


def test_programs_that_all_agree_leave_an_interval_and_one_program_says_nothing():
    assert measured(np.zeros((50, 1)))[1].band().at(UNCORRECTED).high[0] > 0.03
    _, low, high = measured(np.ones((500, 1)), np.array(["same"] * 500))[1].band().at(UNCORRECTED)
    assert (low[0], high[0]) == (-1, 1)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.01, 0.2, "supported"),
        (-0.01, 0.2, "cannot_tell"),
        (-0.1, 0.04, "not_supported"),
        (0.01, 0.04, "not_supported"),
    ],
)
def test_a_verdict_follows_from_the_interval(low, high, expected):
    assert verdict(low, high, smallest=0.05) == expected


def test_the_samples_needed_decide_the_claim_and_two_thirds_of_them_do_not():
    def judged(n):
        gains = np.resize([1] * 4 + [-1] * 3 + [0] * 3, n)[:, None]
        band = stacked([measured(gains)[1]]).band()
        return Beats(Wording("", "", ""), band, [""], [""]).judged(Standard(3.0, 0.05, 1))

    needed = judged(100).samples_needed
    assert needed == pytest.approx(3**2 * 0.69 / 0.1**2, rel=0.2)
    assert judged(needed + 10).verdict == "supported"
    assert judged(needed + 10).samples_needed is None
    assert judged(needed // 30 * 20).verdict == "cannot_tell"
