"""Tabulate accuracy by layer, the probes' controls and their convergence."""

import polars as pl

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.lens_accuracy import probe_tables
from brewlens.report.tables import write_table
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    bootstrap = Bootstrap(settings["resamples"], settings["seed"])
    made = probe_tables(RESULTS, settings["models"], settings["tasks"], bootstrap)
    made["probe_convergence"] = made["probe_convergence"].with_columns(
        pl.lit(settings["probe"][key]).alias(key) for key in ("solver", "C", "max_iterations")
    )
    for name, frame in made.items():
        write_table(frame, job.output(name), provenance)


run(main)
