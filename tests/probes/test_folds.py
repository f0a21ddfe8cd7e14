"""Folds, and probes that are scored only on what they did not see."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from brewlens import BrewlensError
from brewlens.core.task import Task
from brewlens.lenses import probe
from brewlens.lenses.cross_fit import cross_fit, read_probe_rows
from brewlens.lenses.folds import assign_folds
from brewlens.lenses.probe_weights import read_probes
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates, hidden_table
from brewlens.storage.lens_files import matrix
from brewlens.storage.results import Results

TASK = Task("toy", "Toy", answers=("a", "b", "c"))


def examples(n=60, configs=3, residual=6, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": [f"s{row}" for row in range(n + residual)],
            "answer": [*rng.choice(TASK.answers, n).tolist(), *["other"] * residual],
            "residual": np.arange(n + residual) >= n,
            "config": rng.integers(configs, size=n + residual).astype(str),
            "program": [*map(str, rng.integers(n, size=n)), *["r"] * residual],
            "split": pl.Series([None] * (n + residual), dtype=pl.String),
        }
    )


def with_folds(rows, **options):
    return rows.join(assign_folds(TASK, rows, **options), on="id", maintain_order="left")


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_even_overall_and_in_each_configuration(seed):
    rows = with_folds(examples(53 + seed, 1 + 4 * seed, seed=seed), seed=seed)
    assert rows["fold"].eq(-1).equals(rows["residual"])
    scored = rows.filter(~pl.col("residual"))
    for part in (scored, *scored.partition_by("config")):
        assert np.ptp(np.bincount(part["fold"], minlength=5)) <= 1


def test_the_seed_decides_and_a_single_fold_is_the_first():
    first, again, other = (with_folds(examples(), seed=seed)["fold"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    single = with_folds(examples(), seed=1, single_fold=True)["fold"]
    assert single.to_list() == [0 if fold == 0 else -1 for fold in first]


def test_seen_means_that_another_fold_has_the_program():
    rows = with_folds(examples())
    for row in rows.filter(pl.col("fold") >= 0).iter_rows(named=True):
        trained = rows.filter(pl.col("fold") != row["fold"])["program"]
        assert row["seen"] == (row["program"] in trained)
    assert 0 < rows.filter(pl.col("fold") >= 0)["seen"].mean() < 1


def test_grouped_folds_never_see_their_programs():
    rows = with_folds(examples(200), group_by_program=True).filter(~pl.col("residual"))
    assert not rows["seen"].any()
    assert np.ptp(np.bincount(rows["fold"], minlength=5)) <= 4


def test_a_split_column_decides():
    rows = examples(residual=0).with_columns(split=pl.Series(["train", "train", "eval"] * 20))
    assert with_folds(rows, group_by_program=True)["fold"].to_list() == [-1, -1, 0] * 20


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (examples(4), {}, r"too few samples for 5 folds \(only 4\)"),
        (examples().with_columns(program=pl.lit("p")), {"group_by_program": True}, "1 distinct"),
        (examples().with_columns(answer=pl.lit("a")), {}, "two different answers"),
        (examples().with_columns(split=pl.lit("train")), {}, "no row has the split 'eval'"),
        (examples().with_columns(split=pl.lit("eval")), {}, "too few samples to train"),
    ],
)
def test_too_little_to_train_or_score_is_refused(rows, options, message):
    with pytest.raises(BrewlensError, match=message):
        assign_folds(TASK, rows, **options)


@pytest.fixture
def stored(tmp_path):
    """Layer 0 is noise wide enough to memorise; layer 2 holds the answer."""
    rows = examples(120)
    hidden = np.random.default_rng(0).standard_normal((126, 3, 100), dtype=np.float32)
    hidden[:, 2] += 2 * np.eye(4)[TASK.labels(rows["answer"])].repeat(25, axis=1)
    table = hidden_table(rows["id"].to_list()[::-1], hidden[::-1].copy())
    with parquet.writer(tmp_path / "hidden", table.schema, {}) as sink:
        sink.write_table(table)
    parquet.write(rows, tmp_path / "benchmark/task.parquet", {"task": vars(TASK)})
    parquet.write(assign_folds(TASK, rows), tmp_path / "folds/task.parquet", {})

    def fit(residual_class=True, shuffled_control=False, **options):
        used = read_probe_rows(Results(tmp_path), "task", residual_class)
        return cross_fit(HiddenStates(tmp_path / "hidden"), used, shuffled_control, 0, **options)

    return with_folds(rows), hidden, fit


@pytest.mark.parametrize("residual_class", [True, False])
def test_each_fold_is_scored_as_scikit_learn_would(stored, residual_class, monkeypatch, tmp_path):
    monkeypatch.setitem(probe._BATCH_VALUES, "cpu", 2 * 126 * 100)  # Two layers, then one.
    rows, hidden, fit = stored
    result = fit(residual_class)
    assert result.lens["id"].to_list() == rows["id"][:120].to_numpy().repeat(3).tolist()
    probs = matrix(result.lens["probs"]).reshape(120, 3, 3 + residual_class)
    fold, labels = rows["fold"].to_numpy(), TASK.labels(rows["answer"])
    parquet.write(result.weights, tmp_path / "weights", {})
    for k, layer in [(0, 0), (1, 1), (4, 2)]:
        train = (fold != k) & (residual_class | (fold >= 0))
        exact = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9, max_iter=1000))
        exact.fit(hidden[train, layer].astype(float), labels[train])
        held = probs[fold[:120] == k]
        expected = exact.predict_proba(hidden[fold == k, layer].astype(float))
        np.testing.assert_allclose(held[:, layer], expected, atol=1e-3)
        restored = read_probes(tmp_path / "weights", k).predict_proba(hidden[fold == k])
        np.testing.assert_allclose(restored, held, atol=1e-6)
    assert result.fits["shuffled_correct"].is_null().all()


def test_shuffled_labels_score_near_chance_where_true_ones_are_perfect(stored):
    rows, _, fit = stored
    result = fit(shuffled_control=True)
    predicted = matrix(result.lens.filter(pl.col("layer") == 2)["probs"]).argmax(axis=1)
    assert (predicted == TASK.labels(rows["answer"])[:120]).all()
    last = result.fits.filter(pl.col("layer") == 2)
    assert last["n_scored"].sum() == 120
    assert 20 < last["shuffled_correct"].sum() < 60


def test_non_convergence_reaches_the_log_and_the_record(stored, caplog):
    assert not stored[2](max_iterations=1).fits["converged"].any()
    assert "15 of 15 probes did not converge, at layers [0, 1, 2]" in caplog.text
