"""Baselines and accuracy tables, on hand-worked cases, simulated runs and the released data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from synthetic import PROBE_ONSET, write_results

from brewlens.analysis.baselines import baseline_predictions
from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.lens_accuracy import (
    ProbedTask,
    accuracy_tables,
    against_baselines,
    by_layer,
    convergence,
    summary,
)
from brewlens.core.task import Task
from brewlens.figures.lens_accuracy import accuracy_figure, reliability_figure
from brewlens.figures.probe_training import curves_figure, heatmap_figure
from brewlens.outcomes.trajectories import Trajectories
from brewlens.storage import parquet
from brewlens.storage.results import Results

RELEASED = Path(__file__).parents[3] / "shared/data/cue_bench_released"
YES_NO = Task("yes_no", "Costs $5 or $6", answers=("yes", "no"))
BOOTSTRAP = Bootstrap(200)


def predictions(task, rows):
    frame = pl.DataFrame(rows, schema=["prompt", "config", "answer", "fold"], orient="row")
    frame = frame.with_columns(id=pl.int_range(pl.len()).cast(pl.String), residual=False)
    predicted = baseline_predictions(task, frame.drop("fold"), frame.select("id", "fold"))
    return predicted.join(frame, on="id", maintain_order="left")


def test_baselines_use_training_rows_only():
    rows = [("it rains", "a", "yes", -1)] * 4 + [("it is dry", "b", "no", -1)] * 5
    rows += [("it is dry", "a", "no", 0)] * 9 + [("it rains", "new", "yes", 0)]
    predicted = predictions(YES_NO, rows)
    assert predicted["majority"].to_list() == ["yes"] * 9 + ["no"]
    assert predicted["ngram"].to_list() == ["no"] * 9 + ["yes"]


def test_n_grams_have_the_residual_class_where_the_probe_has():
    rows = [("it rains", "yes", -1)] * 4 + [("it is dry", "no", -1)] * 4
    rows += [("it snows", "maybe", -1)] * 5 + [("it snows", "yes", 0), ("it rains", "yes", 0)]
    frame = pl.DataFrame(rows, schema=["prompt", "answer", "fold"], orient="row").with_columns(
        id=pl.row_index(), config=pl.lit("all"), residual=pl.col("answer") == "maybe"
    )
    given = YES_NO, frame.drop("fold"), frame.select("id", "fold")
    found = baseline_predictions(*given, residual_class=True)
    assert found["ngram", "majority", "classes"].rows() == [(None, "yes", 3), ("yes", "yes", 3)]
    assert baseline_predictions(*given)["ngram", "classes"].row(0) == ("yes", 2)


@pytest.mark.skipif(not RELEASED.is_dir(), reason="the released CUE-Bench is not beside the repo")
def test_text_alone_gives_most_of_released_value_tracking():
    rows = [
        (row["prompt"], "all", row["answer"], fold)
        for split, fold in (("train", -1), ("eval", 0))
        for row in json.loads((RELEASED / split / "value_tracking.json").read_bytes())
    ]
    predicted = predictions(Task("value_tracking", "Value Tracking"), rows)
    assert (predicted["ngram"] == predicted["answer"]).mean() == pytest.approx(0.88, abs=0.02)


@pytest.fixture
def worked():
    """Four samples whose answer is "yes", and each lens's probability of it at two layers."""

    def lens(*rows):
        return np.stack([np.array(rows), 1 - np.array(rows)], axis=2).astype(np.float32)

    probe = lens([0.9, 0.9], [0.1, 0.8], [0.2, 0.7], [0.4, 0.2])
    csd = lens([0.1, 0.6], [0.1, 0.1], [0.1, 0.1], [0.1, 0.1])
    samples = pl.DataFrame({"answer": ["yes"] * 4, "program": list("pqrs")})
    controls = {
        "seen": [True, False, False, False],
        "fpcl": [0, 1, 1, None],
        "majority": ["yes", "no", "no", "yes"],
        "ngram": ["no", "no", "no", "yes"],
    }
    fits = {
        "layer": [0, 1, 0, 1],
        "iterations": [9, 20, 11, 20],
        "converged": [True, False, True, False],
        "shuffled_correct": [2, 0, 0, 1],
        "shuffled_converged": [True, True, False, True],
    }
    traced = Trajectories("m", YES_NO, samples, probe, csd, csd[:, ::-1], np.zeros((4, 2)))
    return ProbedTask(traced, pl.DataFrame(controls), pl.DataFrame(fits))


def test_a_hand_worked_case(worked):
    layers = by_layer(worked, BOOTSTRAP)
    expected = {
        "probe": [0.25, 0.75],
        "csd": [0, 0.25],
        "logit_lens": [0.25, 0],
        "probe_seen": [1, 1],
        "probe_unseen": [0, 2 / 3],
        "probe_confidence": [0.4, 0.65],
        "selectivity": [-0.25, 0.5],
        "majority": [0.5, 0.5],
        "ngram": [0.25, 0.25],
        "chance": [0.5, 0.5],
    }
    for name, values in expected.items():
        assert layers[name].to_list() == pytest.approx(values), name
    found = summary(worked, layers).row(0, named=True)
    best = {"best_layer": 1, "best_accuracy": 0.75, "shuffled_best_accuracy": 0.5}
    early = {"mean_accuracy": 0.5, "early_accuracy": 0.25, "confidence_at_fpcl": 0.65}
    assert {name: found[name] for name in best | early} == pytest.approx(best | early)
    controls = against_baselines(worked, BOOTSTRAP)
    assert controls["n"].to_list() == [4, 1, 3]
    assert controls["vs_ngram"].to_list() == pytest.approx([0.5, 1, 1 / 3])
    assert convergence(worked.fits).row(0) == (4, 2, "1", 15.5, 20, 1)


def test_what_is_missing_is_blank(worked):
    controls = worked.controls.with_columns(seen=False, fpcl=pl.lit(None, pl.Int64))
    fits = worked.fits.with_columns(pl.col("^shuffled_.*$").shift(9))
    bare = ProbedTask(worked.traced, controls, fits)
    layers = by_layer(bare, BOOTSTRAP).fill_nan(None).with_columns(model=pl.lit("m"))
    found = summary(bare, layers)
    assert layers.select("probe_seen", "shuffled", "selectivity").row(0) == (None,) * 3
    assert found.select("accuracy_at_fpcl", "shuffled_best_accuracy").row(0) == (None,) * 2
    assert against_baselines(bare, BOOTSTRAP).fill_nan(None).row(1)[1::2][:2] == (0, None)
    assert convergence(fits)["shuffled_not_converged"][0] is None
    layers, found = (frame.with_columns(task=pl.lit("t")) for frame in (layers, found))
    figure = reliability_figure(layers, found, {"t": YES_NO.title})
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert "Chance" in labels
    assert not labels & {"Mean FPCL", "Probe on shuffled labels"}


def test_a_planted_onset_is_found_and_noise_stays_at_chance(tmp_path):
    models = {"planted": {"skill": 1.0}, "noise": {"skill": 0.0}}
    results = write_results(tmp_path, models, [YES_NO], 300, layers=8)
    run, folds = Results(results), parquet.read(results / "folds/yes_no.parquet")
    baselines = baseline_predictions(run.task("yes_no"), run.examples("yes_no"), folds)
    parquet.write(baselines, results / "baselines.parquet", {})
    made = accuracy_tables(run, list(models), ["yes_no"], BOOTSTRAP)
    planted, noise = made["lens_accuracy"].partition_by("model")
    assert ((planted["probe_low"] > 0.5) == (planted["depth"] >= PROBE_ONSET)).all()
    assert (noise["probe_low"] < 0.5).all()
    best = {(m, t): x for m, t, x in made["probe_summary"]["model", "task", "best_accuracy"].rows()}
    assert best["all", "all"] == pytest.approx((planted["probe"].max() + noise["probe"].max()) / 2)
    figure = accuracy_figure(planted, {"yes_no": YES_NO.title})
    figure.savefig(tmp_path / "accuracy.png")
    drawn = {line.get_label(): list(line.get_ydata()) for line in figure.axes[0].lines}
    assert drawn["Probe"] == planted["probe"].to_list()
    assert drawn["Chance"] == [0.5] * 8


def test_training_figures_put_each_number_at_its_layer_and_epoch():
    grid = pl.DataFrame({"epoch": [1, 1, 2, 2, 3, 3], "layer": [0, 1] * 3})
    value = pl.col("epoch") / 10 + pl.col("layer") / 2
    curves = grid.with_columns(test_accuracy=value, train_accuracy=1.0, test_loss=2, train_loss=1)
    (image,) = heatmap_figure(curves, 0.1, "m").axes[0].images
    np.testing.assert_allclose(image.get_array(), [[0.1, 0.2, 0.3], [0.6, 0.7, 0.8]])
    lines = {line.get_label(): line for line in curves_figure(curves, 0.1, "m").axes[0].lines}
    np.testing.assert_allclose(lines["Layer 1"].get_ydata(), [0.6, 0.7, 0.8])
