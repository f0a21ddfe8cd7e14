"""The paper's own fits, recomputed from its published values."""

import numpy as np
import polars as pl
import pytest

from brewlens.analysis.comparison.models import (
    correlation,
    model_correlations,
    no_brewing_scaling,
    power_law,
)

CODER = "Qwen/Qwen2.5-Coder-"


def as_ours(published):
    no_null = pl.lit(None, pl.Float64)
    return published.select("task", "metric", model="id", value="published", null_mean=no_null)


def test_the_published_coder_rates_give_the_published_power_law(published):
    rates = as_ours(published.filter(pl.col("id").str.starts_with(CODER), table="Table 11"))
    size = pl.col("model").str.extract(r"([\d.]+)B$").cast(pl.Float64)
    (fit,) = no_brewing_scaling(rates.with_columns(size=size, family=pl.lit("Coder"))).to_dicts()
    assert fit["n"] == 5
    assert fit["exponent"] == pytest.approx(-0.56, abs=0.005)
    assert fit["r_squared"] == pytest.approx(0.985, abs=0.005)
    assert fit["max_residual_dex"] == pytest.approx(0.06, abs=0.005)
    assert fit["ci_low"] < fit["exponent"] < fit["ci_high"] < 0


def test_table_53_gives_the_published_correlation(published):
    pair = pl.DataFrame({"model": [f"{CODER}7B"], "base": ["Qwen/Qwen2.5-7B"]})
    found = model_correlations(pair, as_ours(published.filter(table="Table 53"))).row(1, named=True)
    assert found["n"] == 6
    assert found["r"] == pytest.approx(0.90, abs=0.005)
    assert found["p"] == pytest.approx(0.014, abs=0.001)


def test_an_exact_power_law_is_recovered_and_zero_rates_are_not_counted():
    fit = power_law([1, 10, 100, 1000], [50, 5, 0.5, 0])
    assert (fit.n, fit.exponent, 10**fit.intercept) == pytest.approx((3, -1, 50))


@pytest.mark.parametrize(
    ("sizes", "rates", "exponent"),
    [([], [], None), ([7], [3], None), ([7, 7, 7], [1, 2, 3], None), ([1, 10], [10, 1], -1)],
)
def test_too_few_sizes_give_no_measure_of_fit(sizes, rates, exponent):
    fit = power_law(sizes, rates)
    assert fit.exponent == pytest.approx(exponent)
    assert (fit.r_squared, fit.ci_low) == (None, None)


@pytest.mark.parametrize(
    ("x", "y", "n"), [([1, 2, np.nan], [3, 1, 2], 2), ([1, 1, 1, 1], [1, 2, 3, 4], 4), ([], [], 0)]
)
def test_a_correlation_needs_three_points_that_vary(x, y, n):
    assert correlation(x, y) == (n, None, None, None, None)
