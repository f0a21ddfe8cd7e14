"""The tables' arithmetic, on rows that can be counted by hand."""

import numpy as np
import polars as pl
import pytest
from causal_cases import settings
from scipy import stats

from brewlens.analysis.causal import rescue
from brewlens.analysis.causal.effects import contrasts, effects
from brewlens.analysis.causal.rewrite import rewrite_families
from brewlens.analysis.causal.sparsity import sparsity_by_layer, sparsity_summary
from brewlens.analysis.causal.twins import twin_tables
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal import scoring, twins
from brewlens.causal.injections.paper import PATCHING, SKIPPING
from brewlens.causal.trials import Condition
from brewlens.core.task import Task
from brewlens.outcomes.groups import null_groups

BOOTSTRAP = Bootstrap(2000)
AT_TWO = Condition("FJC+2", 2, "replace")


def rows(arm, right, target="FJC+2", logits=None, program=lambda i: i, **columns):
    listed = [
        {"task": "t", "id": f"s{i}", "program": f"p{program(i)}", "target": target, "arm": arm}
        | {"mode": "replace", "alpha": 1.0, "answer_logit": logits[i] if logits else 0.0}
        | {"correct_answers": bool(each), "correct_vocabulary": bool(each), **columns}
        for i, each in enumerate(right)
    ]
    return pl.DataFrame(listed, scoring.SCHEMA)


def test_differences_are_paired_and_their_interval_is_scipys():
    rng = np.random.default_rng(0)
    none = rng.random(300) < 0.4
    treatment = none ^ (rng.random(300) < 0.15)
    frame = pl.concat([rows("treatment", treatment), rows("none", none)])
    frame = frame.sample(fraction=1, shuffle=True, seed=0)
    row = effects(frame, [AT_TWO], ["none", "random_donor"], BOOTSTRAP).row(0, named=True)
    difference = treatment.astype(float) - none
    expected = stats.bootstrap(
        [difference], np.mean, method="percentile", rng=0
    ).confidence_interval
    assert (row["n"], row["n_correct"]) == (300, treatment.sum())
    assert (row["none_rate"], row["vs_none"]) == pytest.approx((none.mean(), difference.mean()))
    assert (row["vs_none_low"], row["vs_none_high"]) == pytest.approx(expected, abs=0.008)
    assert row["random_donor_rate"] is row["vs_random_donor"] is None


def test_the_two_gains_are_compared_unpaired_as_scipy_does():
    rng = np.random.default_rng(0)
    rates = {"treatment": 0.5, "random_donor": 0.1, "selection": 0.3, "selection_donor": 0.1}
    right = {arm: rng.random(150 if "selection" in arm else 250) < p for arm, p in rates.items()}
    frame = pl.concat(
        rows(arm, each, program=lambda i, arm=arm: f"{i}{'selection' in arm}")
        for arm, each in right.items()
    )
    row = effects(frame, [AT_TWO], ["random_donor", "selection"], BOOTSTRAP).row(0, named=True)
    true = right["treatment"] * 1.0 - right["random_donor"]
    false = right["selection"] * 1.0 - right["selection_donor"]
    expected = stats.bootstrap(
        [true, false], lambda a, b, axis: a.mean(axis) - b.mean(axis), method="percentile", rng=0
    ).confidence_interval
    assert (row["n"], row["selection_n"], row["rate"]) == (250, 150, right["treatment"].mean())
    assert row["selection_gain"] == pytest.approx(false.mean())
    assert row["vs_selection"] == pytest.approx(true.mean() - false.mean())
    assert (row["vs_selection_low"], row["vs_selection_high"]) == pytest.approx(expected, abs=0.012)


def test_a_task_without_false_answers_has_no_selection_contrast():
    arms = "treatment", "random_donor", "selection", "selection_donor"
    frame = pl.concat(rows(arm, [1, 0], "FJC+0") for arm in arms)
    frame = pl.concat([frame, frame[:4].with_columns(task=pl.lit("older"))])
    found = contrasts(PATCHING, frame, settings()).select("task", "sham").unique()
    assert set(found.rows()) == {
        ("t", "random_donor"),
        ("t", "selection"),
        ("older", "random_donor"),
    }


def test_copies_of_a_program_do_not_narrow_the_interval():
    few = rows("treatment", [0, 1] * 5)
    copied = rows("treatment", [0, 1] * 50, program=lambda i: i % 10)
    once, tenfold = (
        effects(each, [AT_TWO], [], BOOTSTRAP)["rate_low"][0] for each in (few, copied)
    )
    assert once == pytest.approx(tenfold)


def test_the_decodings_are_kept_apart():
    frame = rows("treatment", [1, 1, 1, 0], correct_vocabulary=False)
    table = effects(frame, [AT_TWO], [], BOOTSTRAP)
    assert table.select("decoding", "rate").rows() == [("answers", 0.75), ("vocabulary", 0)]


def test_an_empty_class_has_its_rows_with_n_zero_and_blanks():
    frame = rows("treatment", [1, 0], outcome="resolved")
    table = rescue.rescue_table(SKIPPING, frame, ["t", "other"], settings(), BOOTSTRAP)
    assert table.height == 3 * 2 * 10 * 2  # Tasks and "all", outcomes, conditions, decodings.
    run = table.filter(pl.col("n") > 0).select("task", "outcome", "target", "mode", "rate").unique()
    assert sorted(run.rows()) == [(t, "resolved", "FJC+2", "replace", 0.5) for t in ("all", "t")]
    blanks = table.filter(n=0).select(pl.col("^.*(rate|vs_).*$"))
    assert blanks.null_count().row(0) == (blanks.height,) * 22


def test_the_jump_averages_rates_and_the_paired_jump_samples():
    flips = {"FJC-4": [1], "FJC-2": [0, 0, 0], "FJC+0": [1, 1, 0, 1], "FJC+2": [1, 0]}
    frame = pl.concat(rows("treatment", right, target) for target, right in flips.items())
    row = rescue.patching_jump(frame, ["t"], settings(), BOOTSTRAP).row(0, named=True)
    names = "n", "pre_fjc", "at_fjc", "post_fjc", "jump", "n_paired", "paired_jump"
    assert [row[name] for name in names] == [4, 0.5, 0.75, 0.5, 0.25, 3, (0.5 + 1 + 0) / 3]


@pytest.mark.parametrize(("lead", "closed"), [(1, 0.5), (-1, None)])
def test_the_gap_closed_is_over_twins_that_were_wrong(lead, closed):
    arms = {"none": ([0, 0, 1], [1, 2, 9]), "treatment": ([1, 0, 1], [3, 3, 0])}
    arms["attention"] = [0, 0, 0], [1, 3, 0]
    frame = pl.concat(rows(arm, right, "layer 1", logits) for arm, (right, logits) in arms.items())
    by_layer = {"attention": [5, -1], "mlp": [5, 3], "task": "t"}
    gaps = [
        {"id": f"s{i}", "program": f"p{i}", "gap": [0, lead * final]} | by_layer
        for i, final in enumerate([4, 2, 60])
    ]
    made = twin_tables(
        pl.DataFrame(gaps, twins.SCHEMA), frame, 2, settings()["twins"], 0.786, BOOTSTRAP
    )
    table = made["twin_transplant"].rows_by_key("arm", named=True, unique=True)
    names = "n", "delta_logit", "gap", "gap_closed", "flip_rate"
    assert [table["treatment"][name] for name in names] == [2, 1.5, 3 * lead, closed, 0.5]
    assert (table["attention"]["treatment_lead"], table["random_donor"]["n"]) == (1, 0)
    summary = made["twin_summary"].select("final_gap", "attention_sum", "mlp_sum")
    assert summary.row(0) == (22 * lead, -1, 3)


def test_families_leave_out_models_below_the_gate():
    models = [("a1", 1.0, 0.6), ("a2", 0.9, 0.8), ("a3", 0.5, 0.0), ("b1", 1.0, 0.2)]
    models += [("b2", 1.0, 0.9), ("c1", 1.0, 0.1), ("d1", None, None)]
    summary = pl.DataFrame(models, ["model", "gate", "late_attention"], orient="row").with_columns(
        task=pl.lit("all"), n_late=10, note=pl.lit(None, pl.String)
    )
    table = rewrite_families(summary, {name: name[0] for name, *_ in models}, gate=0.9)
    assert table.select("n_trusted", pl.col("late_attention").round(2), "verdict").rows() == [
        (2, 0.7, "attention"),
        (2, 0.55, "mixed"),
        (1, 0.1, "mlp"),
        (0, None, None),
    ]


def test_sparsity_finds_a_planted_gap_but_not_one_between_configurations():
    rng = np.random.default_rng(0)
    config = np.repeat(["easy", "hard"], 100)
    over = rng.random(200) < np.where(config == "hard", 0.8, 0.2)
    labels = pl.DataFrame(
        {"outcome": np.where(over, "overprocessed", "resolved"), "config": config}
    ).with_columns(task=pl.lit("t"), program=pl.int_range(200))
    noise = rng.normal(0, 0.01, (200, 6)) + np.linspace(0.1, 0.5, 6)
    planted, confounded = (
        noise + 0.05 * np.outer(x, np.arange(6) == 3) for x in (over, config == "hard")
    )
    groups = null_groups(Task("t", "T"), labels)
    found = sparsity_summary(labels, planted, groups, 200, 0).row(0, named=True)
    assert (found["spike_layer"], found["gap_layer"], found["p_value"]) == (5, 3, 1 / 201)
    assert found["gap"] == pytest.approx(planted[over, 3].mean() - planted[~over, 3].mean())
    assert sparsity_summary(labels, confounded, groups, 200, 0)["p_value"][0] > 0.05
    curves = sparsity_by_layer(labels, planted, BOOTSTRAP)
    np.testing.assert_allclose(curves.filter(outcome="resolved")["hoyer"], planted[~over].mean(0))
    assert curves.filter(outcome="unresolved").select("n", "hoyer").unique().rows() == [(0, None)]
