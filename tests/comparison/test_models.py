"""Tables and figures across models, on simulated lenses."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from synthetic import write_results

from brewlens.analysis.comparison import models as compare
from brewlens.analysis.comparison.draws import METRICS, headline_draws
from brewlens.analysis.comparison.null_gaps import with_null_bands
from brewlens.analysis.statistics import stored_statistics
from brewlens.analysis.tallies import Resampling
from brewlens.core.errors import BrewlensError
from brewlens.figures import across_models, scaling
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import parquet
from brewlens.storage.results import Results

TASKS = ["computing", "loop"]
CONFIGURED = [
    {"name": "strong", "id": "x/strong", "family": "$f$", "size": 3, "base": "noise"},
    {"name": "noise", "id": "x/noise", "family": "$f$", "size": 0.5, "base": None},
    {"name": "alone", "id": "x/alone", "family": None, "size": None, "base": None},
]
NAMES = [model["name"] for model in CONFIGURED]
RESAMPLING = {"resamples": 400, "permutations": 40}


def compared(run, outcomes, statistics, tasks=TASKS):
    models = compare.inventory(CONFIGURED, run.records, outcomes)
    draws = headline_draws(outcomes, NAMES, tasks, resamples=2000, seed=0)
    comparison = compare.model_comparison(models, statistics, draws, tasks)
    return models, comparison, compare.base_differences(models, comparison, draws, tasks)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    traits = {"strong": {"skill": 0.95}, "noise": {"skill": 0}, "alone": {"layers": 4}}
    folder = write_results(tmp_path_factory.mktemp("results"), traits, TASKS, 10, layers=8)
    found = SimpleNamespace(
        results=Results(folder),
        outcomes=parquet.read(folder / "outcomes.parquet"),
        records=parquet.provenance(folder / "outcomes.parquet")["models"],
        statistics=stored_statistics(
            Results(folder), NAMES, TASKS, Criteria(), Resampling(**RESAMPLING)
        ),
    )
    found.models, found.comparison, found.differences = compared(
        found, found.outcomes, found.statistics
    )
    return found


def test_a_task_mean_is_the_plain_mean_of_the_tasks(run):
    leaves = run.comparison.filter(pl.col("task") != "all")
    for (model, metric), rows in leaves.group_by("model", "metric"):
        (mean,) = run.comparison.filter(model=model, metric=f"{metric}_task_mean").to_dicts()
        assert mean["value"] == pytest.approx(np.mean(rows["value"].to_list()))
        assert mean["null_mean"] == pytest.approx(np.mean(rows["null_mean"].to_list()))
        assert mean["ci_low"] <= mean["value"] <= mean["ci_high"]
    assert set(leaves["metric"]) == set(METRICS)


def test_a_difference_has_scipys_paired_interval(run):
    def resolved(outcome):
        return 100 * (outcome == 1).sum(axis=-1) / (outcome >= 0).sum(axis=-1)

    coded = pl.col("outcome").replace_strict({"resolved": 1, "no_brewing": -1}, default=0)
    pair = [
        run.outcomes.filter(model=name, task="loop").select(coded).to_numpy().ravel()
        for name in ("strong", "noise")
    ]
    expected = stats.bootstrap(
        pair, lambda a, b, axis: resolved(a) - resolved(b), paired=True, method="percentile", rng=1
    ).confidence_interval
    (row,) = run.differences.filter(task="loop", metric="resolved_pct").to_dicts()
    assert row["difference"] == pytest.approx(resolved(pair[0]) - resolved(pair[1]))
    assert row["difference"] == pytest.approx(row["model_value"] - row["base_value"])
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected, abs=0.7)
    assert row["program_ci_low"] > 0


def test_a_model_minus_its_copy_is_exactly_zero_whatever_the_row_order(run):
    original = run.outcomes.filter(model="strong")
    copy = original.with_columns(model=pl.lit("copy")).sample(fraction=1, shuffle=True, seed=0)
    draws = headline_draws(pl.concat([original, copy]), ["strong", "copy"], TASKS, 50, 0)
    gap = (draws.of_model(0) - draws.of_model(1)).frame(TASKS).drop("task", "metric")
    assert np.abs(gap.to_numpy()).max() < 1e-9


def test_models_scored_on_different_samples_are_refused(run):
    with pytest.raises(BrewlensError, match="different samples of computing"):
        headline_draws(run.outcomes.slice(1), NAMES, TASKS, 10, 0)


def emptied(run):
    """One task, on which no sample of the model `noise` brews."""
    noise = pl.col("model") == "noise"
    outcomes = run.outcomes.filter(task="loop").with_columns(
        pl.when(~noise).then(pl.col("fpcl", "fjc")),
        outcome=pl.when(noise).then(pl.lit("no_brewing")).otherwise("outcome"),
    )
    kept = ~noise | pl.col("metric").eq("no_brewing_pct")
    statistics = run.statistics.filter(pl.col("task") != "computing").with_columns(
        pl.when(kept).then(pl.col(pl.Float64, pl.Boolean))
    )
    return outcomes, statistics


def test_an_empty_class_leaves_blanks_and_every_figure_is_still_drawn(run):
    outcomes, statistics = emptied(run)
    models, comparison, differences = compared(run, outcomes, statistics, ["loop"])
    assert differences.drop_nulls("difference")["metric"].str.starts_with("no_brewing").all()
    for figure in (
        across_models.brewing_by_model(comparison, outcomes),
        across_models.outcomes_by_model(comparison),
        across_models.resolved_against_base(differences),
        across_models.onset_and_resolution(
            comparison, compare.model_correlations(models, comparison)
        ),
        scaling.resolved_by_size(comparison),
        scaling.outcomes_by_size(comparison),
        scaling.no_brewing_by_size(comparison, compare.no_brewing_scaling(comparison)),
    ):
        figure.draw_without_rendering()
        assert any(axes.has_data() for axes in figure.axes)


def test_the_band_of_a_null_difference_is_that_of_relabelled_samples(run):
    resampling = Resampling(permutations=1000)
    found = with_null_bands(run.differences, run.results, TASKS, Criteria(), resampling)
    (row,) = found.filter(task="loop", metric="resolved_pct").to_dicts()
    pair = [read_trajectories(run.results, name, "loop") for name in ("strong", "noise")]

    def resolved(traced, seed):
        order = pl.Series(np.random.default_rng(seed).random(traced.samples.height))
        dealt = traced.samples.with_columns(order=order).with_columns(
            pl.col("answer").sort_by("order").over("config")
        )
        outcome = label_frame(replace(traced, samples=dealt), Criteria())["outcome"]
        return 100 * (outcome == "resolved").sum() / (outcome != "no_brewing").sum()

    gaps = [resolved(pair[0], seed) - resolved(pair[1], seed) for seed in range(60)]
    spread = (row["null_high"] - row["null_low"]) / (2 * 1.96)
    assert spread == pytest.approx(np.std(gaps), rel=0.3)
    assert row["null_low"] < np.mean(gaps) < row["null_high"] < row["difference"]
    assert found.select(pl.col("null_difference").is_between("null_low", "null_high").all()).item()
