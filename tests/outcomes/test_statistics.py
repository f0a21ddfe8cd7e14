"""The statistics against plain grouping and enumeration, and on lenses whose truth is known."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from synthetic import CSD_ONSET, PROBE_ONSET, TASKS, simulate, simulate_examples, write_results

from brewlens.analysis.outcome_tables import views
from brewlens.analysis.statistics import stored_statistics, summarise
from brewlens.analysis.tallies import Resampling
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.shuffle import AnswerShuffle
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.storage import parquet
from brewlens.storage.results import Results

QUICK = Resampling(resamples=400, permutations=200)
PLAIN = Task("plain", "Plain", tuple("ABCD"))
MODELS = {"shallow": {"layers": 8}, "deep": {"layers": 13, "skill": 0.4}}
_BREWING = pl.col("fpcl").is_not_null()
_NO_FJC = pl.col("fjc").is_null()
#: Each metric's per-sample values, from the columns of outcomes.parquet.
SAMPLES = {
    **{f"{o}_pct": 100 * (pl.col("outcome") == o).filter(_BREWING) for o in OUTCOMES[:-1]},
    "no_brewing_pct": 100 * ~_BREWING,
    "accuracy_pct": 100 * pl.col("correct"),
    "fjc_null_accuracy_pct": 100 * pl.col("correct").filter(_NO_FJC & _BREWING),
    "fjc_null_accuracy_incl_no_brewing_pct": 100 * pl.col("correct").filter(_NO_FJC),
}


def by_hand(labels, metric):
    """(n, value)."""
    name, _, form = metric.rpartition("_")
    if metric == "overprocessed_per_misresolved":
        top, bottom = ((labels["outcome"] == o).sum() for o in ("overprocessed", "misresolved"))
        return bottom, top / bottom if bottom else None
    values = SAMPLES.get(metric, pl.col(name) / (pl.col("n_layers") if form == "norm" else 1))
    return labels.select(
        n=values.count(), value=values.median() if form == "median" else values.mean()
    ).row(0)


def summary(*traced, resampling=QUICK):
    found = summarise(iter([(list(traced), None)]), Criteria(), resampling)
    return found.filter(pl.col("model") != "all", task=traced[0].task.name)


def examples(size, seed=0, configs=1):
    """Rows whose programs are all different."""
    rng = np.random.default_rng(seed)
    return simulate_examples(PLAIN, size, rng).with_columns(
        answer=rng.choice(PLAIN.answers, size),
        program=pl.col("id"),
        config=(pl.int_range(size) % configs).cast(pl.String),
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return write_results(tmp_path_factory.mktemp("results"), MODELS, ["loop", PLAIN], 6)


@pytest.fixture(scope="module")
def statistics(results):
    return stored_statistics(Results(results), list(MODELS), ["loop", "plain"], Criteria(), QUICK)


def test_every_row_equals_plain_grouping(results, statistics):
    labels = (
        parquet.read(results / "outcomes.parquet")
        .join(parquet.read(results / "benchmark/loop.parquet"), on="id", how="left")
        .join(pl.concat(map(parquet.read, results.glob("folds/*.parquet"))), on="id")
    )
    groups = statistics.group_by("model", "task", "dimension", "level")
    for (model, task, dimension, level), rows in groups:
        part = labels.filter(
            (pl.col("model") == model) | (model == "all"),
            (pl.col("task") == task) | (task == "all"),
            pl.col(dimension).cast(pl.String) == level if dimension else True,
        )
        for metric, *found in rows.select("metric", "n", "value").iter_rows():
            assert found == pytest.approx(by_hand(part, metric)), (model, task, level, metric)
    # Each model and their pool: a task with 9 levels, a task with none, and both together.
    assert statistics.n_unique(["model", "task", "dimension", "level"]) == 3 * (12 + 3 + 1)


def test_a_models_rows_do_not_depend_on_the_rest_of_the_run(results, statistics):
    alone = stored_statistics(Results(results), ["deep"], ["loop"], Criteria(), QUICK)
    own = {"model": "deep", "task": "loop"}
    assert_frame_equal(alone.filter(**own), statistics.filter(**own), abs_tol=1e-3)


def test_views_hold_the_papers_rows(statistics):
    made = views(statistics)
    levels = made["difficulty"].filter(model="deep", metric="resolved_pct")
    assert levels["level"].to_list() == [
        str(level) for levels in TASKS["loop"].dimensions.values() for level in levels
    ]
    span = made["difficulty_ranges"].filter(model="deep", metric="resolved_pct").row(0, named=True)
    best = levels.row(levels["value"].arg_max(), named=True)
    assert (span["lowest"], span["highest"]) == (levels["value"].min(), best["value"])
    assert span["highest_at"] == f"{best['dimension']}={best['level']}"
    pooled = made["onsets"].filter(model="all", task="loop")
    assert pooled["metric"].to_list() == ["fpcl_norm", "fjc_norm", "delta_brew_norm"]


def test_a_ratio_over_a_rare_outcome_has_no_band_that_leaves_out_its_mean():
    traced = simulate(PLAIN, examples(60, seed=2), layers=8)
    unsure = 0.25 + (traced.csd - 0.25) / 10
    unsure[0] = np.eye(unsure.shape[2])[0]  # Only this sample can be Misresolved.
    found = summary(replace(traced, csd=unsure)).filter(metric="overprocessed_per_misresolved")
    assert found["null_mean"].item() > 0
    assert found.select("null_low", "null_high", "excess_high").row(0) == (None,) * 3
    common = summary(traced).filter(metric="overprocessed_per_misresolved").row(0, named=True)
    assert common["null_low"] < common["null_mean"] < common["null_high"]


def test_the_null_equals_relabelling_under_every_permutation():
    traced = simulate(PLAIN, examples(7, seed=1, configs=2), layers=8)
    answers = traced.samples["answer"].to_numpy()
    relabelled = []
    for even, odd in itertools.product(*(itertools.permutations(answers[i::2]) for i in (0, 1))):
        swapped = answers.copy()
        swapped[::2], swapped[1::2] = even, odd
        samples = traced.samples.with_columns(answer=pl.Series(swapped.tolist()))
        relabelled.append(label_frame(replace(traced, samples=samples), Criteria()))
    found = summary(traced, resampling=Resampling(10, 4000))
    together = pl.concat(relabelled)
    for row in found.filter(~pl.col("metric").str.ends_with("median")).iter_rows(named=True):
        assert row["null_mean"] == pytest.approx(by_hand(together, row["metric"])[1]), row["metric"]
    accuracies = [by_hand(labels, "accuracy_pct")[1] for labels in relabelled]
    band = found.filter(metric="accuracy_pct").select("null_low", "null_high").row(0)
    assert band == pytest.approx(np.quantile(accuracies, [0.025, 0.975]))


def test_permutations_stay_within_configurations():
    rng = np.random.default_rng(0)
    configs, answers = rng.integers(5, size=60), rng.integers(10, size=60)
    draws = AnswerShuffle.of_fixed(answers, 10, configs).draws(20, rng)
    assert (np.sort(10 * configs + draws) == np.sort(10 * configs + answers)).all()
    assert len(np.unique(draws, axis=0)) == 20


def test_knowing_only_the_configuration_earns_no_excess():
    rows = examples(80, configs=4)
    rows = rows.with_columns(answer=pl.col("config").replace_strict(list("0123"), PLAIN.answers))
    found = summary(simulate(PLAIN, rows)).drop_nulls("excess_low")
    assert found.filter(metric="resolved_pct")["value"].item() > 30
    assert (found["excess"] == 0).all()
    assert not found["distinguishable"].any()


@pytest.mark.parametrize("copies", [1, 5])
def test_pure_noise_shows_no_excess(copies):
    """With `copies`, each program and its lenses recur, which fools a per-sample permutation."""
    rows = np.repeat(np.arange(240), copies)

    def noise(seed):
        one = simulate(PLAIN, examples(240, configs=24), f"m{seed}", 8, skill=0, seed=seed)
        lenses = {name: getattr(one, name)[rows] for name in ("probe", "csd")}
        return replace(one, samples=one.samples[rows], **lenses)

    found = summary(*map(noise, range(80)))
    assert 0.01 < found["distinguishable"].mean() < 0.07
    assert abs(found.filter(metric="resolved_pct")["excess"].mean()) < 0.6
    outside = ~found["value"].is_between(found["null_low"], found["null_high"])
    assert outside.mean() > 0.2 if copies > 1 else outside.mean() < 0.08


def test_a_planted_gap_is_recovered():
    task = Task("digits", "Digits")
    rows = simulate_examples(task, 1000, np.random.default_rng(0)).filter(residual=False)
    found = summary(simulate(task, rows, layers=32, skill=1))
    found = {row["metric"]: row for row in found.iter_rows(named=True)}
    probe, csd = 32 * PROBE_ONSET, 32 * CSD_ONSET
    medians = [found[f"{name}_median"]["value"] for name in ("fpcl", "fjc", "delta_brew")]
    assert medians == [probe, csd, csd - probe]
    assert found["stable_gap_mean"]["value"] == pytest.approx(csd - probe, rel=0.15)
    assert found["resolved_pct"]["excess_low"] > 0
    assert found["no_brewing_pct"]["excess_high"] < 0
    assert found["delta_brew_norm"]["excess_low"] > 0


def test_intervals_cover_at_about_their_stated_rate():
    def run(size, seed):
        return simulate(PLAIN, examples(size, seed), layers=8, skill=0.6, seed=[seed, 1])

    names = ["resolved_pct", "overprocessed_pct", "no_brewing_pct", "fjc_norm", "delta_brew_mean"]
    truth = summary(run(40_000, 0), resampling=Resampling(1, 1)).filter(
        pl.col("metric").is_in(names)
    )
    runs = pl.concat(summary(run(250, seed)) for seed in range(1, 101))
    runs = runs.join(truth.select("metric", truth="value", true_excess="excess"), on="metric")

    def coverage(column, interval):
        return runs[column].is_between(runs[f"{interval}_low"], runs[f"{interval}_high"]).mean()

    assert 0.91 < coverage("truth", "ci") < 0.98
    assert 0.91 < coverage("truth", "program_ci") < 0.98
    assert coverage("true_excess", "excess") > 0.93


def test_empty_classes_and_levels_are_blank():
    task = replace(PLAIN, dimensions={"size": [1, 2]})
    traced = simulate(task, examples(12).with_columns(size=1), layers=2)
    silent = np.broadcast_to(np.eye(5, dtype=np.float32)[4], traced.probe.shape)
    found = summary(replace(traced, probe=silent))
    empty = found.filter(n=0)
    assert set(found.filter(level="2")["n"]) == {0}
    assert {"resolved_pct", "fjc_median", "stable_csd_onset_norm"} <= set(empty["metric"])
    assert all(empty[name].is_null().all() for name in ("value", "ci_low", "distinguishable"))
    assert found.filter(metric="no_brewing_pct", level="1")["value"].item() == 100


def test_models_scored_on_different_samples_are_refused():
    rows = examples(12)
    with pytest.raises(BrewlensError, match="scored different samples"):
        summary(simulate(PLAIN, rows, "first"), simulate(PLAIN, rows[1:], "second"))
