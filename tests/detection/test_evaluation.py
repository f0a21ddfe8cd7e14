"""The detection tables and figures, on simulated lenses."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import synthetic
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from brewlens.analysis.detection import lens_sets, nulls, rule
from brewlens.analysis.detection.contrasts import DETECTORS, FEATURES
from brewlens.analysis.detection.evidence import gather
from brewlens.analysis.detection.separation import auc_table
from brewlens.analysis.held_out import grouped_folds
from brewlens.analysis.intervals import Bootstrap
from brewlens.core.task import Task
from brewlens.figures import detection as figures
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria

LOOP, WORDS = synthetic.TASKS["loop"], Task("words", "Words", answers=("yes", "no"))


def simulated(task, size, model="m", seed=0, **options):
    examples = synthetic.simulate_examples(task, size, np.random.default_rng(0))
    return synthetic.simulate(
        task, examples.filter(~pl.col("residual")), model, seed=seed, **options
    )


def pooled(table, **where):
    return table.row(
        by_predicate=pl.all_horizontal(
            pl.col(name) == value for name, value in ({"model": "all"} | where).items()
        ),
        named=True,
    )


@pytest.fixture(scope="module")
def runs():
    return [
        simulated(task, size, model, seed, skill=skill, layers=layers)
        for model, skill, layers in (("weak", 0.3, 8), ("strong", 1.0, 12))
        for seed, (task, size) in enumerate([(LOOP, 15), (WORDS, 200)])
    ]


@pytest.fixture(scope="module")
def evidence(runs):
    return gather(runs, Criteria())


def test_outcomes_are_those_of_the_outcome_table(runs):
    criteria = Criteria(misresolved_confidence=0.7)
    labels = pl.concat(label_frame(run, criteria) for run in runs)
    evidence = gather(runs, criteria)
    assert evidence.scores["outcome"].equals(labels["outcome"])
    assert [OUTCOMES[index] for index in evidence.outcome] == labels["outcome"].to_list()


@pytest.mark.parametrize(
    ("score", "sign", "positive", "negative"),
    [
        ("rho", 1, "resolved", OUTCOMES[1:]),
        ("mu", 1, "misresolved", ["resolved", "overprocessed"]),
        ("omega", 1, "overprocessed", ["unresolved"]),
        ("s_hat", -1, "no_brewing", ["unresolved"]),
        ("overprocessing", 1, "overprocessed", ["resolved"]),
    ],
)
def test_pooled_and_mean_auc_agree_with_scikit_learn(evidence, score, sign, positive, negative):
    def auc(rows):
        return roc_auc_score(rows["outcome"] == positive, sign * rows[score])

    rows = evidence.scores.filter(pl.col("outcome").is_in([positive, *negative]))
    parts = [part for part in rows.partition_by("model", "task") if part["outcome"].n_unique() > 1]
    parts = [part for part in parts if positive in part["outcome"]]
    found = pooled(auc_table(evidence, {score: DETECTORS[score]}))
    assert found["auc"] == pytest.approx(auc(rows))
    assert found["mean_auc"] == pytest.approx(np.mean([auc(part) for part in parts]))


def test_pooling_unlike_models_lifts_the_within_null_but_not_to_the_real_auc(evidence):
    table = nulls.null_table(evidence, 30, seed=0)
    everywhere = pooled(table, score="rho", null="outcomes_pooled")
    within = pooled(table, score="rho", null="outcomes_within")
    assert everywhere["null_mean"] == pytest.approx(0.5, abs=0.015)
    assert everywhere["null_high"] < within["null_mean"] < within["null_max"] < within["auc"]
    assert within["p_value"] == 1 / 31
    assert pooled(table, score="rho", null="answers")["p_value"] == 1 / 31


def test_pure_noise_beats_the_outcome_shuffle_but_not_the_answer_shuffle(monkeypatch):
    monkeypatch.setattr(nulls, "_LABELS_PER_BLOCK", 50_000)
    table = nulls.null_table(gather([simulated(LOOP, 100, skill=0)], Criteria()), 40, seed=0)
    within = pooled(table, score="rho", null="outcomes_within")
    answers = pooled(table, score="rho", null="answers")
    assert answers["draws"] == 40
    assert within["auc"] > within["null_max"]
    assert answers["null_low"] < answers["auc"] < answers["null_high"]


def test_the_rule_takes_the_first_branch_that_applies():
    scores = {
        "rho": np.array([1, 0, 0, 0, 0]),
        "mu": np.array([1, 1, 0, 0, 0]),
        "omega": np.array([1, 1, 1, 0, 0]),
        "s_hat": np.array([0, 0, 0, 0, 1]),
    }
    thresholds = dict.fromkeys(scores, 1.0)
    named = [OUTCOMES[index] for index in rule.decide(scores, thresholds)]
    assert named == ["resolved", "misresolved", "overprocessed", "no_brewing", "unresolved"]
    assert OUTCOMES[rule.decide(scores, thresholds | {"mu": None})[1]] == "overprocessed"


def test_a_fold_is_predicted_without_its_own_outcomes_or_programs(evidence):
    train, test = grouped_folds(evidence.programs(), seed=0)[0]
    programs = evidence.scores.select("task", "program")
    assert programs[test].join(programs[train], on=["task", "program"]).is_empty()
    outcome = evidence.outcome.copy()
    outcome[test] = outcome[test[::-1]]
    before, _ = rule.predict_out_of_fold(evidence, seed=0)
    after, _ = rule.predict_out_of_fold(replace(evidence, outcome=outcome), seed=0)
    assert (before[test] == after[test]).all()
    assert (before[train] != after[train]).any()


def test_accuracy_and_its_majority_baseline_match_a_count(evidence):
    predicted, _ = rule.predict_out_of_fold(evidence, seed=0)
    rows = evidence.scores.with_columns(predicted=pl.Series(OUTCOMES).gather(predicted))
    table = rule.accuracy_table(evidence, predicted, Bootstrap(100))
    five, fjc = (pooled(table, detector=name) for name in ("five_class_rule", "fjc_exists"))
    assert five["accuracy"] == pytest.approx((rows["outcome"] == rows["predicted"]).mean())
    assert five["majority"] == pytest.approx(rows["outcome"].unique_counts().max() / rows.height)
    exists = rows["outcome"].is_in(["resolved", "overprocessed"])
    assert fjc["accuracy"] == pytest.approx((exists == rows["predicts_fjc"]).mean())
    assert fjc["majority"] == pytest.approx(max(exists.mean(), 1 - exists.mean()))
    resolved = pooled(rule.class_table(evidence, predicted), outcome="resolved")
    called = rows.filter(predicted="resolved")
    assert resolved["precision"] == pytest.approx((called["outcome"] == "resolved").mean())


def test_leave_one_lens_out_agrees_with_scikit_learn(evidence):
    table, rows = lens_sets.lens_table(evidence, seed=0), evidence.scores
    found = {name: pooled(table, lens_set=name) for name in lens_sets.LENS_SETS}
    resolved = (rows["outcome"] == "resolved").to_numpy()
    scores = cross_val_predict(
        make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000)),
        rows.select(cs.starts_with("probe_")).to_numpy(),
        resolved,
        groups=(rows["model"] + rows["task"]).to_numpy(),
        cv=LeaveOneGroupOut(),
        method="decision_function",
    )
    expected = roc_auc_score(resolved, scores)
    assert found["probe_only"]["resolved_auc"] == pytest.approx(expected, abs=1e-3)
    runs = (rows["model"] + rows["task"]).to_numpy()
    within = [roc_auc_score(resolved[runs == run], scores[runs == run]) for run in set(runs)]
    assert found["probe_only"]["mean_auc"] == pytest.approx(np.mean(within), abs=1e-3)
    assert [row["n_features"] for row in found.values()] == [15, 6, 7, 15]
    assert found["dual"]["balanced_accuracy"] > found["shuffled"]["balanced_accuracy"] + 0.2


def one_program(traced):
    return replace(traced, samples=traced.samples.with_columns(program=pl.lit("same")))


def always_wrong(traced):
    return replace(traced, samples=traced.samples.with_columns(output=pl.lit("?")))


@pytest.mark.parametrize(
    ("make", "auc_expected"),
    [
        (lambda: simulated(WORDS, 60, layers=2), True),
        (lambda: simulated(WORDS, 1, layers=4), False),
        (lambda: simulated(WORDS, 5, layers=1), None),
        (lambda: one_program(simulated(WORDS, 30)), False),
        (lambda: always_wrong(simulated(LOOP, 2, layers=5)), False),
    ],
    ids=["two layers", "one sample", "one layer", "one program", "nothing resolved"],
)
def test_small_runs_work_and_every_blank_has_a_reason(make, auc_expected):
    evidence = gather([make()], Criteria())
    predicted, thresholds = rule.predict_out_of_fold(evidence, seed=0)
    chance = nulls.null_table(evidence, 20, seed=0)
    auc = nulls.with_nulls(auc_table(evidence, DETECTORS), chance)
    accuracy = rule.accuracy_table(evidence, predicted, Bootstrap(20))
    lenses = lens_sets.lens_table(evidence, seed=0)
    features, classes = auc_table(evidence, FEATURES), rule.class_table(evidence, predicted)
    for table in (thresholds, chance, auc, accuracy, lenses, features, classes):
        blank = pl.any_horizontal(cs.float().fill_nan(None).is_null())
        assert table.filter(blank, pl.col("note").is_null()).is_empty()
    dual = pooled(lenses, lens_set="dual")
    assert dual["held_out"] == "program"
    assert auc_expected in (None, dual["resolved_auc"] is not None)
    if auc_expected is False:
        figures.lens_figure(lenses).savefig(io.BytesIO(), dpi=20)
        said = [text.get_text() for text in figures.discriminant_figure(auc).axes[0].texts]
        assert any(not text.startswith("n = ") for text in said) == (
            pooled(auc, score="rho")["auc"] is None
        )


def test_figures_draw_the_tables_values(evidence):
    auc = nulls.with_nulls(auc_table(evidence, DETECTORS), nulls.null_table(evidence, 2, seed=0))
    accuracy = rule.accuracy_table(evidence, None, Bootstrap(20))

    def drawn(figure, panel, label):
        figure.savefig(io.BytesIO(), dpi=20)
        (line,) = (line for line in figure.axes[panel].lines if line.get_label().startswith(label))
        return line

    rise = drawn(figures.overprocessing_figure(auc, "weak"), 1, "AUC of pooled")
    means = drawn(rise.axes.figure, 1, "Mean AUC").get_xdata()
    assert (
        means[-1] == auc.filter(model="weak", task="all", score="entropy_rise")["mean_auc"].item()
    )
    assert [text.get_text() for text in rise.axes.figure.axes[0].get_yticklabels()] == [
        "Loop",
        "words",
        "All tasks",
    ]
    assert (
        rise.get_xdata()[1]
        == auc.filter(model="weak", task="words", score="entropy_rise")["auc"].item()
    )
    majority = drawn(figures.accuracy_figure(accuracy), 0, "Always")
    assert majority.get_xdata()[-1] == pooled(accuracy, detector="fjc_exists")["majority"]
    agreement = drawn(figures.signal_figure(evidence.signals, "strong"), 3, "Resolved")
    resolved = evidence.scores.filter(model="strong", outcome="resolved")
    assert agreement.get_ydata()[9:].mean() == pytest.approx(resolved["agreement"].mean())
