"""The files and columns that a run promises."""

import itertools

import numpy as np
import polars as pl
import pytest
from checkout import TASKS

from brewlens.storage import parquet

OUTCOMES = {"resolved", "overprocessed", "misresolved", "unresolved", "no_brewing"}
MODELS = ["first", "second"]


def read(finished, path, columns):
    frame = pl.read_parquet(finished.results / path)
    assert set(columns.split()) <= set(frame.columns), path
    return frame


def scored_ids(finished, task):
    columns = "id code result_var prompt answer body_type iterations init_offset"
    examples = read(finished, f"benchmark/{task}.parquet", columns)
    assert examples.schema["answer"] == pl.String
    return set(examples.filter(pl.col("answer").str.len_chars() == 1)["id"])


@pytest.mark.parametrize(("lens", "classes"), [("probe", 11), ("csd", 10)])
def test_a_lens_gives_a_distribution_for_every_sample_and_layer(finished, lens, classes):
    for model, task in itertools.product(MODELS, TASKS):
        frame = read(finished, f"lenses/{model}/{task}/{lens}.parquet", "id layer probs")
        expected = itertools.product(scored_ids(finished, task), range(4))
        assert sorted(frame.select("id", "layer").rows()) == sorted(expected)
        assert isinstance(frame.schema["probs"], pl.List)
        probs = np.array(frame["probs"].to_list())
        assert probs.shape[1] == classes
        np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-5)


def test_outcomes_cover_every_sample_and_follow_from_the_stored_lenses(finished):
    columns = "model task id answer output n_layers fpcl fjc outcome"
    outcomes = read(finished, "outcomes.parquet", columns)
    assert set(outcomes["outcome"]) <= OUTCOMES
    assert set(outcomes["n_layers"]) == {4}
    assert outcomes["fjc"].is_not_null().any()
    for model, task in itertools.product(MODELS, TASKS):
        rows = outcomes.filter(model=model, task=task)
        assert sorted(rows["id"]) == sorted(scored_ids(finished, task))
        probe, csd = (
            {
                (row["id"], row["layer"]): str(np.argmax(row["probs"]))
                for row in read(finished, f"lenses/{model}/{task}/{lens}.parquet", "").to_dicts()
            }
            for lens in ("probe", "csd")
        )
        for row in rows.to_dicts():
            readable = [at for at in range(4) if probe[row["id"], at] == row["answer"]]
            usable = [at for at in readable if csd[row["id"], at] == row["answer"]]
            assert row["fpcl"] == min(readable, default=None)
            assert row["fjc"] == min(usable, default=None)
            assert (row["outcome"] == "no_brewing") == (not readable)


@pytest.mark.parametrize("experiment", ["patching", "skipping", "reinjection"])
def test_an_intervention_has_its_sham_arms(finished, experiment):
    frame = read(finished, f"causal/first/{experiment}.parquet", "task id arm correct")
    assert {"treatment", "none", "random_donor"} <= set(frame["arm"])
    assert frame.schema["correct"] == pl.Boolean


def test_the_paper_index_points_at_files(finished):
    index = pl.read_csv(finished.results / "tables/paper_index.csv")
    assert {"item", "path", "note"} <= set(index.columns)
    assert {"Table 8", "Figure 2"} <= set(index.drop_nulls("path")["item"])
    assert [path for path in index["path"] if path and not (finished.results / path).exists()] == []


def test_every_parquet_file_has_a_format_version_and_provenance(finished):
    for path in finished.results.rglob("*.parquet"):
        assert parquet.provenance(path)["packages"], path
    for name in ("outcomes", "states/first/loop/hidden", "lenses/first/loop/probe"):
        provenance = parquet.provenance(finished.results / f"{name}.parquet")
        assert {"id", "revision", "dtype", "engine"} <= set(provenance["models"]["first"])
        assert provenance["seed"] == 42
