"""From a task's twins to the tables and the figure, and the rules that call those stages."""

from dataclasses import asdict

import polars as pl
import pytest
from checkout import Checkout, tiny_config
from circuit_cases import WIRES, digit_pairs, tiny_model, wired_model
from legibility import assert_printable

from brewlens.causal import circuits as search
from brewlens.causal.handover import shifts
from brewlens.core.task import Task
from brewlens.data.examples import example_frame
from brewlens.figures import theme
from brewlens.stages.circuit_tables import circuit_tables
from brewlens.stages.passes.circuits import circuits
from brewlens.stages.presenting.figures import figure
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

#: The last one's answers are not the digits that the model copies.
TASKS = {"first": 0, "second": 0, "shifted": 3}
SETTINGS = {"tasks": list(TASKS), "circuits": {"models": ["m"], "tolerance": 0.2}}


def prepared(folder):
    results, tried = Results(folder), []
    for name, offset in TASKS.items():
        task = Task(name, name.title())
        answers = ((pl.col("^.*answer$").cast(int) + offset) % 10).cast(str)
        pairs = pl.DataFrame(digit_pairs()).with_columns(
            answers, id=pl.format("s{}", pl.int_range(pl.len())), kind=pl.lit("literal")
        )
        rows = pairs.select("id", "prompt", "answer", program="id", question=pl.lit("y="))
        rows = rows.with_columns(residual=False, config=pl.lit("all")).to_dicts()
        made = {layout.EXAMPLES: example_frame(task, rows), layout.COUNTERFACTUALS: pairs}
        for path, frame in made.items():
            parquet.write(frame, results.file(path, task=name), {"task": asdict(task)})
        own = pairs.with_columns(program="id", grid=False, inert=pl.lit(None, str))
        tried.append(shifts.measure(wired_model(), task, own).select(*shifts.SCHEMA))
    parquet.write(pl.concat(tried), results.file(layout.HANDOVER, model="m"), {})
    return results


def run(model, results):
    paths = {"edges": layout.CIRCUIT_EDGES, "trials": layout.CIRCUIT_TRIALS}
    checkpoint = Checkpoint({k: results.file(path, model="m") for k, path in paths.items()}, {})
    own = {"max_pairs": 32, "size": 3, "held_out": 0.25, "seed": 0}
    circuits(model, results, checkpoint, model="m", tasks=list(TASKS), **own)
    tables = circuit_tables(results, SETTINGS)
    for name, table in tables.items():
        parquet.write(table, results.file(layout.TABLE, name=name), {})
    return tables


def test_a_killed_job_resumes_and_each_followed_task_gets_its_circuit(tmp_path, monkeypatch):
    results, find, calls = prepared(tmp_path), search.find, []

    def killed_once(*args):
        calls.append(args)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return find(*args)

    monkeypatch.setattr(search, "find", killed_once)
    with pytest.raises(KeyboardInterrupt):
        run(wired_model(), results)
    tables = run(wired_model(), results)
    assert len(calls) == 3
    expected = {(task, *edge) for task in ("first", "second") for edge in WIRES}
    assert set(tables["circuit_edges"]["task", "sender", "receiver"].rows()) == expected
    findings = tables["circuit_findings"]
    assert findings["verdict"].to_list() == ["supported"] * 4 + ["cannot_tell"] * 2
    assert "not shown to follow" in findings["sentence"][-1]
    titles = [axes.get_title() for axes in figure(results, SETTINGS, "circuits", "m").axes]
    assert list(filter(None, titles)) == ["m, First: 3 edges", "m, Second: 3 edges"]
    assert_printable(
        lambda width: theme.at_width(width, figure, results, SETTINGS, "circuits", "m")
    )


def test_an_architecture_without_circuits_gets_the_reason_and_fails_no_job(tmp_path):
    results = prepared(tmp_path)
    tables = run(tiny_model("olmo2"), results)
    assert tables["circuit_edges"].is_empty()
    assert tables["circuit_findings"]["sentence"].str.contains("do not normalise").all()
    assert theme.is_empty(figure(results, SETTINGS, "circuits", "m"))


def test_only_the_models_that_the_config_names_get_a_job(tmp_path):
    checkout = Checkout.create(tmp_path / "project")
    models = [{"name": name, "id": name} for name in "ab"]
    checkout.configure(**tiny_config() | {"models": models, "circuits": {"models": ["b"]}})
    jobs = {(job.rule, job.model) for job in checkout.plan() if "circuit" in job.rule}
    assert jobs == {("circuits", "b"), ("circuit_tables", None), ("circuits_figure", "b")}
