"""Nulls where the configurations are too small to permute within."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from synthetic import TASKS, simulate, simulate_examples

from brewlens.analysis.detection.evidence import gather
from brewlens.analysis.detection.nulls import null_table
from brewlens.analysis.outcome_tables import views
from brewlens.analysis.statistics import summarise
from brewlens.analysis.tallies import Resampling
from brewlens.causal.samples import Sample
from brewlens.causal.selection import with_false_answers
from brewlens.core.task import Task
from brewlens.outcomes.groups import null_groups
from brewlens.outcomes.taxonomy import Criteria

FINE = Task("fine", "Fine", tuple("ABCD"), dimensions={"a": [*range(20)], "b": [*range(12)]})


def examples(task, size):
    return simulate_examples(task, size, np.random.default_rng(0)).filter(~pl.col("residual"))


@pytest.mark.parametrize(
    ("levels", "primary", "size", "kept"),
    [
        ((3, 3, 3), "a", 4, "configuration"),
        ((3, 3, 3), "a", 3, "a, b"),
        ((3, 3, 3), "c", 1, "c"),
        ((9, 2, 3), "a", 1, "b, c"),
        ((1, 1, 3), "a", 1, "task"),
    ],
)
def test_dimensions_are_dropped_in_the_stated_order(levels, primary, size, kept):
    dimensions = {name: [*range(count)] for name, count in zip("abc", levels, strict=True)}
    task = replace(FINE, dimensions=dimensions, primary_dimension=primary)
    rows = examples(task, size)
    groups = null_groups(task, rows)
    assert groups.name == kept
    shared = {"configuration": ["config"], "task": ["residual"]}.get(kept) or kept.split(", ")
    together = rows.select(*shared, group=groups.codes)
    assert together.n_unique() == together.n_unique(shared) == together.n_unique("group")


def test_cue_bench_keeps_its_configurations_in_every_row(caplog):
    task = TASKS["loop"]
    traced = simulate(task, examples(task, 5), layers=4)
    seen = np.arange(len(traced.labels)) % 5 == 0
    found = summarise(iter([([traced], seen)]), Criteria(), Resampling(5, 5))
    assert set(found["null_groups"]) == {"configuration"}
    assert not caplog.text


@pytest.mark.parametrize("skill", [0, 0.9])
def test_single_samples_get_a_null_that_tells_signal_from_none(skill, caplog):
    traced = simulate(FINE, examples(FINE, 1), layers=8, skill=skill)
    found = summarise(iter([([traced], None)]), Criteria(), Resampling(200, 100))
    assert "permute within each level of b" in caplog.text
    tables = views(found)
    row = tables["outcome_shares"].filter(metric="accuracy_pct").row(0, named=True)
    assert (row["null_groups"], row["distinguishable"]) == ("b", skill > 0)
    assert row["null_mean"] == pytest.approx(27, abs=7)
    by_level = tables["difficulty"].filter(metric="resolved_pct", dimension="a")
    assert set(by_level["null_groups"]) == {"a"}
    assert (by_level["excess"].mean() > 10) == (skill > 0)
    assert all("null_groups" in table for table in tables.values())


def test_detection_and_false_answers_use_the_same_groups():
    traced = simulate(FINE, examples(FINE, 1), layers=8)
    table = null_table(gather([traced], Criteria()), 20, seed=0)
    row = table.filter(score="rho", null="answers").row(0, named=True)
    assert (row["null_groups"], row["p_value"]) == ("b", 1 / 21)
    samples = [Sample(*row) for row in traced.samples["id", "prompt", "answer", "program"].rows()]
    assert len(with_false_answers(samples, traced, Criteria(), seed=0)) > 0.9 * len(samples)


def test_a_task_without_csd_has_no_false_answers():
    traced = simulate(FINE, examples(FINE, 1), layers=4)
    blank = replace(
        traced, csd=traced.csd * np.nan, non_answer_mass=traced.non_answer_mass * np.nan
    )
    assert with_false_answers([], blank.with_csd(), Criteria(), seed=0) == []
