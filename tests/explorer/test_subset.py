import polars as pl
import pytest
from polars.testing import assert_frame_equal

from brewlens.report.explorer.subset import subset

SIZES = {"resolved": 90, "misresolved": 2, "unresolved": 40}
LABELS = pl.DataFrame(
    {"model": model, "task": "t", "id": f"{outcome}{i}", "outcome": outcome, "config": str(i % 5)}
    for model in "ab"
    for outcome, size in SIZES.items()
    for i in range(size)
).with_columns(pair=pl.lit(None, pl.String))
#: No sample of one model is a sample of the other.
STRANGERS = LABELS.with_columns(id=pl.col("model") + pl.col("id"))
NOBODY = [LABELS.clear()]


@pytest.mark.parametrize("limit", [LABELS.height, 10_000])
def test_a_run_within_the_limit_is_kept_whole(limit):
    assert_frame_equal(subset(LABELS, NOBODY, limit), LABELS)


def test_rare_outcomes_are_kept_and_the_rest_spread_over_configurations():
    chosen = subset(STRANGERS, NOBODY, 44)
    assert chosen.height == 44
    assert chosen.filter(outcome="misresolved").height == 4
    common = chosen.filter(pl.col("outcome") != "misresolved")
    assert common.group_by("model", "outcome", "config").len()["len"].to_list() == [2] * 20
    assert_frame_equal(chosen, subset(STRANGERS, NOBODY, 44))


def test_samples_with_interventions_go_first():
    intervened = STRANGERS.filter(model="a", outcome="resolved").tail(2)
    chosen = subset(STRANGERS, [pl.concat([intervened, intervened])], 12)
    assert_frame_equal(chosen.filter(model="a", outcome="resolved"), intervened)


def test_samples_keep_their_twins_and_their_other_models():
    twins = pl.concat(
        LABELS.with_columns(task=pl.lit(task), pair="id") for task in ("loop", "unrolled")
    )
    chosen = subset(twins, NOBODY, 80)
    assert chosen.height == 80
    assert chosen.select("model", "task", "outcome").n_unique() == 12
    whole = chosen.filter(pl.len().over("pair") == 4)
    assert whole.height > 40
