import polars as pl
import pytest
from polars.testing import assert_frame_equal

from brewlens.report.explorer.subset import stratified

SIZES = {"resolved": 90, "misresolved": 2, "unresolved": 40}
LABELS = pl.DataFrame(
    {"model": model, "task": "t", "id": f"{outcome}{i}", "outcome": outcome, "config": str(i % 5)}
    for model in "ab"
    for outcome, size in SIZES.items()
    for i in range(size)
)
NOBODY = LABELS.clear()


@pytest.mark.parametrize("limit", [LABELS.height, 10_000])
def test_a_run_within_the_limit_is_kept_whole(limit):
    assert_frame_equal(stratified(LABELS, NOBODY, limit), LABELS)


def test_rare_outcomes_are_kept_and_the_rest_spread_over_configurations():
    chosen = stratified(LABELS, NOBODY, 44)
    assert chosen.height == 44
    assert chosen.filter(outcome="misresolved").height == 4
    common = chosen.filter(pl.col("outcome") != "misresolved")
    assert common.group_by("model", "outcome", "config").len()["len"].to_list() == [2] * 20
    assert_frame_equal(chosen, stratified(LABELS, NOBODY, 44))


def test_samples_with_interventions_go_first():
    intervened = LABELS.filter(model="a", outcome="resolved").tail(2)
    chosen = stratified(LABELS, pl.concat([intervened, intervened]), 12)
    assert_frame_equal(chosen.filter(model="a", outcome="resolved"), intervened)
