"""Gather the labels of every model and task in one file."""

import polars as pl

from brewlens import tables
from brewlens.job import Job, run


def main(job: Job) -> None:
    labels = pl.concat(tables.read(path) for path in job.inputs("labels"))
    tables.write(labels, job.output("outcomes"), job.provenance())


run(main)
