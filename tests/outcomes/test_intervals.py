"""The bootstrap against SciPy's, and its coverage."""

import numpy as np
import pytest
from scipy import stats

from brewlens.analysis.intervals import Bootstrap, band


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.random(300) < 0.2, lambda rng: rng.gamma(2, size=300)]
)
def test_mean_agrees_with_scipy(draw):
    values = draw(np.random.default_rng(0)).astype(float)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=1)
    ours = Bootstrap().mean(values)
    assert ours.value == pytest.approx(values.mean())
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.2 * theirs.standard_error)


def test_clusters_agree_with_scipy_resampling_whole_clusters():
    rng = np.random.default_rng(0)
    clusters = rng.integers(40, size=400)
    values = rng.normal(size=40)[clusters] + 0.1 * rng.normal(size=400)
    totals = np.bincount(clusters, values), np.bincount(clusters)

    def ratio(top, bottom, axis):
        return top.sum(axis) / bottom.sum(axis)

    theirs = stats.bootstrap(totals, ratio, paired=True, method="percentile", rng=1)
    ours = Bootstrap().mean(values, [f"program {c}" for c in clusters])
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.2 * theirs.standard_error)


def test_only_the_cluster_interval_covers_when_programs_repeat():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(80), 6)
    experiments = (rng.random((80, 600)) < 0.4)[clusters]

    def coverage(estimate):
        return np.mean((estimate.low <= 0.4) & (estimate.high >= 0.4))

    assert 0.92 < coverage(Bootstrap(1000).mean(experiments, clusters)) < 0.98
    assert coverage(Bootstrap(1000).mean(experiments)) < 0.7


def test_the_seed_alone_decides():
    values = np.random.default_rng(0).random(50)
    assert Bootstrap(200, 1).mean(values) == Bootstrap(200, 1).mean(values)
    assert Bootstrap(200, 1).mean(values) != Bootstrap(200, 2).mean(values)


def test_every_resample_is_made_and_is_full_size():
    sizes = np.concatenate([block.sum(axis=1) for block in Bootstrap(250).weights(40_000)])
    assert sizes.tolist() == [40_000] * 250


def test_band_is_numpys_quantile_without_the_undefined_draws():
    rng = np.random.default_rng(0)
    draws = np.where(rng.random((101, 4)) < [0, 0.3, 0.9, 1], np.nan, rng.random((101, 4)))
    found = np.array(band(draws))
    np.testing.assert_allclose(found[:, :3], np.nanquantile(draws[:, :3], [0.025, 0.975], axis=0))
    assert np.isnan(found[:, 3]).all()


def test_empty_groups_and_single_units_get_blanks():
    mean, nan = Bootstrap().mean, np.nan
    assert mean([True, False]) == (0.5, 0.0, 1.0)
    np.testing.assert_equal(mean([True, False], ["p", "p"]), (0.5, nan, nan))
    np.testing.assert_equal(mean([1, nan], ["p", "q"]), (1.0, nan, nan))
    np.testing.assert_equal(mean([nan]), (nan, nan, nan))
    assert np.isnan(Bootstrap().mean([])).all()
