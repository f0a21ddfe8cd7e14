"""Gather one model's per-sample rows of each intervention over the tasks."""

import polars as pl

from brewlens import tables
from brewlens.job import Job, run


def main(job: Job) -> None:
    provenance = job.provenance()
    for name in job.named_outputs:
        tables.write(pl.concat(map(tables.read, job.inputs(name))), job.output(name), provenance)


run(main)
