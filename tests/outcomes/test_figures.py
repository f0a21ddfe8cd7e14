"""What the figures say about the data, with awkward data, and through the workflow's rules."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import warm
from matplotlib.text import Text
from synthetic import TASKS, simulate, simulate_examples, write_results

from brewlens.analysis.statistics import summarise
from brewlens.analysis.tallies import Resampling
from brewlens.core.task import Task
from brewlens.figures import theme
from brewlens.figures.controls import outcome_controls
from brewlens.figures.difficulty import NO_DIMENSION, difficulty_scaling, outcome_flows
from brewlens.figures.trajectories import outcome_trajectories, trajectory_figure
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.typical import outcome_means, typical_ids
from brewlens.storage import parquet
from brewlens.storage.results import Results

ROOT = Path(__file__).parents[2]


def words(figure):
    figure.draw_without_rendering()
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def simulated(task, size):
    rows = simulate_examples(task, size, np.random.default_rng(0)).filter(residual=False)
    return simulate(task, rows, layers=8)


def statistics_of(traced):
    found = summarise(iter([([traced], None)]), Criteria(), Resampling(50, 20))
    return found.filter(model=traced.model)


def test_a_trajectory_claims_only_what_it_can_know():
    probe, csd = np.eye(3)[[0, 1, 1, 1]], np.eye(3)[[0, 0, 1, 2]]
    prompt = "cost = '$\\frac{$'\n" * 40 + "long " * 30
    both = {"probe": probe, "csd": csd}
    known = trajectory_figure(prompt, "ABC", both, "C", answer="B")
    assert "Overprocessed: answer 'B', output 'C', FPCL 1, FJC 2" in words(known)
    assert [0, 1, 1, 1] in [list(line.get_ydata()) for line in known.axes[1].lines]
    for lenses, output, answer in (
        (both, "C", None),
        ({"csd": csd}, "\n", None),
        ({"csd": csd}, "A", "C"),
    ):
        said = words(trajectory_figure(prompt, "ABC", lenses, output, answer))
        assert "Probability of 'C'" in said
        assert "FPCL" not in said


def test_the_typical_sample_is_central_and_short():
    labels = pl.DataFrame(
        {"id": list("abcde"), "fpcl": [0, 4, 5, 7, 9], "lines": [3, 3, 40, 3, 3]}
    ).with_columns(outcome=pl.lit("unresolved"), fjc=None, n_layers=10, tail_confidence=0.2)
    assert typical_ids(labels.cast({"fjc": pl.Int64}))["id"].to_list() == ["b"]


def test_ribbons_are_as_wide_as_the_shares():
    traced = simulated(TASKS["loop"], 6)
    outcomes = label_frame(traced, Criteria()).drop_nulls("fpcl")["outcome"]
    figure = outcome_flows("model", statistics_of(traced), [traced.task])
    for ribbon, name in zip(figure.axes[0].collections, theme.OUTCOME_COLOURS, strict=False):
        x, y = ribbon.get_paths()[0].vertices.T
        share = (outcomes == name).mean()
        assert [np.ptp(y[x == end]) for end in (0, 1)] == pytest.approx([share, share])
    assert f"Resolved {100 * (outcomes == 'resolved').mean():.1f}%" in words(figure)


def test_figures_say_what_a_bare_run_lacks():
    traced = simulated(Task("mine", "Cost in $ and $", ("no", "yes")), 5)
    silent = np.broadcast_to(np.eye(3, dtype=np.float32)[2], traced.probe.shape)
    traced = replace(traced, probe=silent)
    run = "model", statistics_of(traced), [traced.task]
    assert "No sample has an FPCL" in words(outcome_flows(*run))
    assert NO_DIMENSION in words(difficulty_scaling(*run))
    assert "n = 0" in words(outcome_controls(*run))
    examples = {"no_brewing": (traced, 0)}
    said = words(outcome_trajectories("model", examples, {"no_brewing": (5, {})}, Criteria()))
    assert "the outcome Resolved." in said
    assert "Mean of all No brewing (n = 5)" in said


def test_a_point_from_few_samples_says_how_many():
    traced = simulated(TASKS["loop"], 3)
    labelled = label_frame(traced, Criteria()).with_columns(traced.samples["iterations"])
    counts = labelled.drop_nulls("fpcl").group_by("iterations").len()["len"]
    statistics = statistics_of(traced)
    said = words(difficulty_scaling("model", statistics, [traced.task])).splitlines()
    assert {line for line in said if line.startswith("n = ")} == {f"n = {n}" for n in counts}
    many = statistics.with_columns(n=30)
    assert "n = " not in words(difficulty_scaling("model", many, [traced.task]))


def test_an_outcomes_mean_is_that_of_its_samples_in_every_task(tmp_path):
    results = Results(write_results(tmp_path, ["m"], ["loop", "computing"], 2, layers=3))
    labels = results.read("outcomes.parquet").sample(fraction=1, shuffle=True, seed=0)
    csd = pl.concat(results.read(f"lenses/m/{task}/csd.parquet") for task in ("loop", "computing"))
    own = labels.filter(outcome="resolved")
    true = pl.col("probs").list.get(pl.col("answer").cast(int)).mean()
    wanted = own.join(csd, on="id").group_by("layer").agg(true).sort("layer")["probs"]
    n, means = outcome_means(results, labels)["resolved"]
    assert n == own.height
    np.testing.assert_allclose(means["csd"], wanted, rtol=1e-5)


def test_the_rules_run_on_one_model_and_one_task(tmp_path):
    results = write_results(tmp_path / "results", ["m"], ["loop"], 4, layers=3, outcomes=False)
    config = {
        "models": [{"name": "m", "id": "simulated/m"}],
        "tasks": ["loop"],
        "outcomes": {"misresolved_confidence": 0},
        "statistics": {"resamples": 50, "permutations": 20},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    targets = ["results/figures/m/trajectories.png", "results/figures/threshold_curves.png"]
    rules = (
        "label_outcomes outcomes outcome_statistics outcome_checks outcome_figures threshold_figure"
    )
    command = [warm.python(), "-m", "snakemake", *targets, "-s", ROOT / "Snakefile", "-c1"]
    command += ["--configfile", "config.json", "--allowed-rules", *rules.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [log.name for log in results.glob("logs/**/*.log") if log.read_text()] == []
    outcomes = parquet.read(results / "outcomes.parquet")["outcome"]
    assert "misresolved" in outcomes
    assert "unresolved" not in outcomes
    shares = pl.read_csv(results / "tables/outcome_shares.csv").filter(task="loop")
    counts = dict(shares["metric", "count"].rows())
    assert all(counts[f"{name}_pct"] == n for name, n in outcomes.value_counts().rows())
    identity = parquet.read(results / "tables/identity_check.parquet")
    assert identity.rows() == [("m", "loop", "simulated", "float32", 0.0)]
    assert list(parquet.provenance(results / "statistics.parquet")["models"]) == ["m"]
