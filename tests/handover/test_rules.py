"""The counterfactual rules under Snakemake."""

import polars as pl
import pytest
from checkout import Checkout, tiny_config
from handover_cases import picking_examples

from brewlens.core.task import DIGITS
from brewlens.storage import parquet


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout.create(tmp_path / "project")
    checkout.configure(**tiny_config("a", "b") | {"models": [{"name": n, "id": n} for n in "ab"]})
    return checkout


def test_generated_programs_get_twins_and_code_from_a_file_is_not_run(checkout):
    rows = picking_examples().select("code", "result_var", "prompt", "answer")
    rows.write_csv(checkout.folder / "own.csv")
    own = {"name": "own", "path": "own.csv", "answers": list(DIGITS)}
    checkout.configure(tasks=["loop"], datasets=[own])
    files = [f"results/counterfactuals/{task}.parquet" for task in ("loop", "own")]
    said = checkout.snakemake(*files, "--cores=1")
    generated, from_file = (parquet.read(checkout.folder / file) for file in files)
    assert set(generated["kind"]) == {"literal", "swap"}
    assert generated.filter(pl.col("answer") == pl.col("counterfactual_answer")).is_empty()
    assert from_file.is_empty()
    assert "30 have none" in said


@pytest.mark.parametrize(("models", "expected"), [("anchor", {("a", None)}), ([], set())])
def test_a_chosen_model_has_one_job_for_all_tasks(checkout, models, expected):
    checkout.configure(counterfactuals={"models": models})
    jobs = checkout.plan()
    assert {(job.model, job.task) for job in jobs if job.rule == "handover"} == expected
    assert any(job.rule == "handover_figure" for job in jobs) == bool(expected)
