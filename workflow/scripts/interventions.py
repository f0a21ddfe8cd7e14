"""Gather one model's per-sample rows of each intervention over the tasks."""

import polars as pl

from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    provenance = job.provenance()
    for name in job.named_outputs:
        parquet.write(pl.concat(map(parquet.read, job.inputs(name))), job.output(name), provenance)


run(main)
