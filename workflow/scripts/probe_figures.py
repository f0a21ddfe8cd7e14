"""Draw one model's accuracy by layer."""

import polars as pl

from brewlens import tables
from brewlens.figures import theme
from brewlens.figures.lens_accuracy import accuracy_figure, reliability_figure
from brewlens.job import Job, run
from brewlens.task import read_task


def main(job: Job) -> None:
    accuracy, summary = (
        tables.read(job.input(name)).filter(pl.col("model") == job.wildcards["model"])
        for name in ("accuracy", "summary")
    )
    titles = {task.name: task.title for task, _ in map(read_task, job.inputs("examples"))}
    theme.save(accuracy_figure(accuracy, titles), job.output("lens_accuracy"))
    theme.save(reliability_figure(accuracy, summary, titles), job.output("probe_reliability"))


run(main)
