"""Draw one model's accuracy by layer."""

import polars as pl

from brewlens.figures import theme
from brewlens.figures.lens_accuracy import accuracy_figure, reliability_figure
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    accuracy, summary = (
        parquet.read(job.input(name)).filter(pl.col("model") == job.wildcards["model"])
        for name in ("accuracy", "summary")
    )
    titles = {task.name: task.title for task, _ in map(read_task, job.inputs("examples"))}
    theme.save(accuracy_figure(accuracy, titles), job.output("lens_accuracy"))
    theme.save(reliability_figure(accuracy, summary, titles), job.output("probe_reliability"))


run(main)
