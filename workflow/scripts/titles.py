"""Store the titles that the config gives its own tasks."""

import polars as pl

from brewlens.storage import layout
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    rows = list(job.settings.items())
    job.store({layout.TITLES: pl.DataFrame(rows, {"task": str, "title": str}, orient="row")})


run(main)
