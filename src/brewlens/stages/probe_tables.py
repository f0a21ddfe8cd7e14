"""Accuracy by layer, the probes' controls and their convergence."""

import polars as pl

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.lens_accuracy import accuracy_tables
from brewlens.stages.types import Made, Settings
from brewlens.storage.results import Results


def probe_tables(results: Results, settings: Settings) -> Made:
    bootstrap = Bootstrap.of(settings["statistics"])
    made = accuracy_tables(results, settings["models"], settings["tasks"], bootstrap)
    made["probe_convergence"] = made["probe_convergence"].with_columns(
        pl.lit(settings["probe"][key]).alias(key) for key in ("solver", "C", "max_iterations")
    )
    return made
