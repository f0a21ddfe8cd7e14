"""Where each declared variable is readable and where it is used, for every model and task."""

from typing import TypedDict

import polars as pl

from brewlens.analysis.columns import labelled
from brewlens.analysis.variables.tables import curves, patching_curves, variable_findings
from brewlens.core.settings import ForModels, SmallestEffect
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Task(TypedDict):
    name: str


class _Settings(TypedDict):
    variables: ForModels
    declared: list[_Task]
    findings: SmallestEffect


def variable_tables(results: Results, settings: _Settings) -> Frames:
    """The tables `variables` and `variable_findings`. A model on a task is a family of claims."""
    tables, findings = [], []
    for model in settings["variables"]["models"]:
        for task in (entry["name"] for entry in settings["declared"]):
            names = {"model": model, "task": task}
            trials, effects = (
                results.read(path, None, **names) for path in layout.VARIABLE_FILES.values()
            )
            table = curves(trials)
            if effects.height:
                patched = patching_curves(effects)
                table = table.join(patched, on=["role", "layer"], maintain_order="left")
            unmovable = results.provenance(layout.VARIABLE_FILES["trials"], **names)["unmovable"]
            found = variable_findings(trials, unmovable, settings["findings"]["smallest_effect"])
            tables.append(labelled(table, **names))
            findings.append(labelled(found, **names))
    return {
        "variables": pl.concat(tables, how="diagonal"),
        "variable_findings": pl.concat(findings),
    }


VARIABLE_TABLES = Stage(
    variable_tables,
    _Settings,
    [
        Table("variables", Section.CAUSAL, "Variables, by role and layer"),
        Table("variable_findings", Section.CAUSAL, "Variables, verdicts"),
    ],
    applies=lambda settings: settings["declared"] and settings["variables"]["models"],
)
