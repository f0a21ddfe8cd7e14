"""Assign a task's samples to folds."""

from brewlens.lenses.folds import assign_folds
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    task, examples = read_task(job.input("examples"))
    folds = assign_folds(task, examples, **job.settings)
    parquet.write(folds, job.output("folds"), job.provenance())


run(main)
