"""Gather the labels of every model and task in one file."""

import polars as pl

from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    labels = pl.concat(parquet.read(path) for path in job.inputs("labels"))
    parquet.write(labels, job.output("outcomes"), job.provenance())


run(main)
