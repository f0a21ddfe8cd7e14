"""The tables of the circuits."""

from itertools import product

import polars as pl

from brewlens.analysis.circuits import circuit_findings, faithfulness_table, untested
from brewlens.analysis.columns import labelled
from brewlens.core.settings import ForModels, Tasks
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results

_NO_CIRCUIT_STEP = (
    "Use a model that follows the task's changes, or raise `counterfactuals.max_samples`."
)


class _Circuits(ForModels):
    tolerance: float


class _Settings(Tasks):
    circuits: _Circuits


def circuit_tables(results: Results, settings: _Settings) -> Frames:
    studies = product(settings["circuits"]["models"], settings["tasks"])
    parts = [_tables(results, settings["circuits"]["tolerance"], *study) for study in studies]
    return {name: pl.concat(part[name] for part in parts) for name in parts[0]}


def _tables(results: Results, tolerance: float, model: str, task: str) -> Frames:
    edges, trials = (
        results.read(path, model=model).filter(task=task).drop("task")
        for path in (layout.CIRCUIT_EDGES, layout.CIRCUIT_TRIALS)
    )
    stored = results.provenance(layout.CIRCUIT_TRIALS, model=model)
    if reason := stored["skipped"].get(task):
        findings = untested(reason, _NO_CIRCUIT_STEP)
    else:
        findings = circuit_findings(trials, tolerance, stored["left_out"][task])
    tables = {
        "circuit_findings": findings.drop("rate", "control_rate", "layer", "unit"),
        "circuit_edges": edges,
        "circuit_faithfulness": faithfulness_table(trials),
    }
    return {name: labelled(table, model=model, task=task) for name, table in tables.items()}


_NONE_FOUND = "No circuit was found and tested. The table circuit_findings says why."
CIRCUIT_TABLES = Stage(
    circuit_tables,
    _Settings,
    [
        Table("circuit_findings", Section.CAUSAL, "Circuits, verdicts"),
        Table("circuit_edges", Section.CAUSAL, "Circuits, edges", why_empty=_NONE_FOUND),
        Table(
            "circuit_faithfulness",
            Section.CAUSAL,
            "Circuits, faithfulness beside its controls",
            why_empty=_NONE_FOUND,
        ),
    ],
    applies=lambda settings: settings["circuits"]["models"],
)
