"""The tests and intervals behind the verdicts, against SciPy and against cases worked by hand."""

import numpy as np
import pytest
from scipy import stats

from brewlens.analysis.findings.bands import Band, Programs
from brewlens.analysis.findings.claims import Wording
from brewlens.analysis.findings.family import beats, findings_of, ratio, step_down
from brewlens.analysis.findings.tails import LayerSearch

CLAIM = Wording("claim", "it holds", "it fails")


def measured(values, names=None):
    names = np.arange(len(values)) if names is None else names
    return Programs(names).of(names).mean(values)


def paired(wins, losses, ties):
    """The claim that one arm beats another, from how often each alone is right."""
    ours, theirs = np.repeat([[1, 0, 0], [0, 1, 0]], [wins, losses, ties], axis=1)
    return beats(CLAIM, ours, {"the other": theirs}, range(len(ours)))


def finding(*claims):
    return findings_of(claims).row(0, named=True)


def test_an_interval_is_scipys_bootstrap_over_programs():
    rng = np.random.default_rng(0)
    sizes, right = rng.integers(1, 6, 400), (rng.random(400) < 0.4).astype(float)
    band = Band(
        measured(np.repeat(right, sizes)[:, None] - 0.5, np.repeat(np.arange(400), sizes)), 0.5
    )
    expected = stats.bootstrap(
        (right * sizes, sizes), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=0
    )
    found = band.low(1.96)[0] + 0.5, band.high(1.96)[0] + 0.5
    assert found == pytest.approx(expected.confidence_interval, abs=0.004)


@pytest.mark.parametrize(("right", "n"), [(10, 10), (9, 10), (3, 12), (40, 45)])
def test_the_bound_on_a_rate_is_clopper_and_pearsons(right, n):
    band = Band(measured((np.arange(n) < right)[:, None] - 0.5), limit=0.5)
    exact = stats.binomtest(right, n, alternative="greater").proportion_ci(0.99).low
    assert band.low(stats.norm.isf(0.01))[0] + 0.5 == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize("counts", [(8, 0, 2), (9, 2, 19), (21, 5, 10), (60, 35, 400)])
def test_the_p_of_paired_rates_is_mcnemars_exact_one(counts):
    exact = stats.binomtest(counts[0], sum(counts[:2]), alternative="greater").pvalue
    assert finding(paired(*counts))["p"] == pytest.approx(exact, rel=0.25)


def test_a_search_costs_at_most_bonferronis_price_and_copies_of_a_layer_cost_nothing():
    noise = np.random.default_rng(0).standard_normal((3000, 20))
    assert LayerSearch(noise).critical(0.05) == pytest.approx(stats.norm.isf(0.05 / 20), abs=0.01)
    assert LayerSearch(np.tile(noise[:, :1], 50)).critical(0.05) == pytest.approx(
        stats.norm.isf(0.05)
    )
    drifting = noise.cumsum(axis=1)
    best = (drifting / drifting.std(axis=0)).max(axis=1)
    assert 0.03 < np.mean(best > LayerSearch(drifting).critical(0.05)) <= 0.055


def test_each_claim_that_passes_leaves_its_share_to_the_rest():
    assert step_down([0.5, 0.001, 0.03, 0.016]) == [0.025, 0.0125, 0.025, 0.05 / 3]
    middling = paired(12, 3, 15)
    assert finding(middling, paired(20, 0, 10))["verdict"] == "supported"
    assert finding(middling, *[paired(5, 5, 20)] * 4)["verdict"] == "cannot_tell"


def test_more_controls_do_not_make_support_harder():
    ours, theirs = np.repeat([[1, 0, 0], [0, 1, 0]], [12, 3, 15], axis=1)
    many = beats(CLAIM, ours, {str(k): theirs for k in range(10)}, range(30))
    assert finding(many)["p"] == pytest.approx(finding(paired(12, 3, 15))["p"])


def test_programs_that_all_agree_leave_an_interval_and_one_program_says_nothing():
    assert finding(paired(0, 0, 50))["effect_high"] > 5
    alone = finding(beats(CLAIM, np.ones(500), {"none": np.zeros(500)}, ["same"] * 500))
    assert (alone["verdict"], alone["p"]) == ("cannot_tell", pytest.approx(0.5, abs=0.01))


@pytest.mark.parametrize("counts", [(6, 4, 20), (15, 2, 13), (3, 1, 56), (90, 60, 150)])
def test_among_twelve_claims_an_interval_is_little_wider_than_the_plain_one(counts):
    found = finding(paired(*counts), *[paired(5, 5, 20)] * 11)
    values = np.repeat([1, -1, 0], counts)
    plain = 100 * 2 * stats.t.isf(0.025, len(values) - 1) * stats.sem(values)
    assert found["effect_high"] - found["effect_low"] < 1.6 * plain


def test_the_samples_needed_decide_the_claim_and_two_thirds_of_them_do_not():
    def judged(n):
        return finding(paired(*(n * np.array([4, 3, 3]) // 10)))

    needed = judged(100)["samples_needed"]
    assert needed == pytest.approx(1.645**2 * 0.69 / 0.1**2, rel=0.2)
    assert judged(needed + 20)["verdict"] == "supported"
    assert judged(needed // 30 * 20)["verdict"] == "cannot_tell"


def test_a_ratio_is_tested_as_student_would_and_denied_outside_its_range():
    values = np.random.default_rng(0).normal(0.3, 1, 40)
    found = finding(ratio(CLAIM, values, np.ones(40), range(40), "it is"))
    assert found["p"] == pytest.approx(stats.ttest_1samp(values, 0, alternative="greater").pvalue)
    for shift, verdict in ((1, "supported"), (1.19, "cannot_tell"), (1.5, "not_supported")):
        top = shift + (values - values.mean()) / 5
        claim = ratio(CLAIM, top, np.ones(40), range(40), "it is", within=(0.8, 1.2))
        assert finding(claim)["verdict"] == verdict
