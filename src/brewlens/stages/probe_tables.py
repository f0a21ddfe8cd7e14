"""Accuracy by layer, the probes' controls and their convergence."""

import polars as pl

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.lens_accuracy import accuracy_tables
from brewlens.core.settings import BootstrapSettings, Run, SolverSettings
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage.results import Results


class _Settings(Run):
    probe: SolverSettings
    statistics: BootstrapSettings


def probe_tables(results: Results, settings: _Settings) -> Frames:
    bootstrap = Bootstrap.of(settings["statistics"])
    made = accuracy_tables(results, settings["models"], settings["tasks"], bootstrap)
    made["probe_convergence"] = made["probe_convergence"].with_columns(
        pl.lit(settings["probe"][key]).alias(key) for key in ("solver", "C", "max_iterations")
    )
    return made


PROBE_TABLES = Stage(
    probe_tables,
    _Settings,
    [
        Table("lens_accuracy", Section.LENSES, "Accuracy by layer"),
        Table("probe_summary", Section.LENSES, "Probes at their best and earliest layers"),
        Table("probe_controls", Section.LENSES, "Probes against baselines"),
        Table("probe_convergence", Section.LENSES, "Probe convergence", [5]),
    ],
)
