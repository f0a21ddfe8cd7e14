"""The verdicts on shifts, worked by hand and on simulated models that follow nothing."""

import numpy as np
import polars as pl
import pytest

from brewlens.analysis.intervals import Bootstrap
from brewlens.causal.handover.following import follow_test, follows, handover_layer, noise
from brewlens.core.task import DIGITS


def pairs_of(response, rng, n):
    """`response[i, j]` is what the literal i adds to the logit of the answer j."""
    own, other = rng.random((n, len(response))).argsort(axis=1).T[:2]
    moved = response[own] - response[other] + 0.1 * rng.standard_normal((n, len(response)))
    return pl.DataFrame(
        {
            "program": np.arange(n),
            "answer": own.astype(str),
            "counterfactual_answer": other.astype(str),
            "shift": moved[np.arange(n), own] - moved[np.arange(n), other],
            "answer_shifts": moved.tolist(),
        }
    )


@pytest.mark.parametrize(
    ("effects", "layer"),
    [([1, 1], 0), ([0, 0.49, 1], 2), ([0.9, 0.4, 0.5, 1], 2), ([np.nan, np.nan], None)],
)
def test_the_handover_is_where_the_effect_stays_at_a_half(effects, layer):
    assert handover_layer(effects) == layer


def test_a_tie_counts_a_half():
    assert follows([2, -2, 0, 1e-5]).tolist() == [1, 0, 0.5, 0.5]


def test_noise_comes_from_inert_twins_or_else_from_shifts_of_the_wrong_sign():
    shifts = pl.DataFrame({"shift": np.linspace(-1, 3, 41), "inert_shift": -np.arange(41.0)})
    assert noise(shifts) == pytest.approx(38)
    without = shifts.with_columns(inert_shift=pl.lit(None, pl.Float64))
    assert noise(without) == pytest.approx(0.9)
    assert 0 < noise(without.filter(pl.col("shift") > 1)) < 0.01


def test_networks_that_respond_at_random_are_not_found_to_follow():
    rng = np.random.default_rng(0)
    networks = [pairs_of(rng.standard_normal((10, 10)), rng, 200) for _ in range(60)]
    assert sum(follow_test(pairs, DIGITS).followed for pairs in networks) <= 6
    # An interval above a half would not have been enough.
    lows = [Bootstrap(200).mean(follows(pairs["shift"])).low for pairs in networks]
    assert sum(low > 0.5 for low in lows) > 12


def test_a_model_that_follows_is_found_with_ten_pairs():
    found = follow_test(pairs_of(np.eye(10), np.random.default_rng(0), 10), DIGITS)
    assert found.rate == 1 > found.null_high > 0.5 > found.null_low
    assert found.followed


def test_with_two_answers_the_null_flips_whole_programs():
    pairs = pairs_of(np.eye(2), np.random.default_rng(0), 6)
    assert follow_test(pairs, "01").p == pytest.approx(2**-6, abs=0.01)
    copies = pairs.with_columns(program=pl.col("program") % 2)
    assert follow_test(copies, "01").p == pytest.approx(2**-2, abs=0.03)
