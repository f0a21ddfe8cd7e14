"""Assign a task's samples to folds."""

from brewlens import tables
from brewlens.job import Job, run
from brewlens.lenses.folds import assign_folds
from brewlens.task import read_task


def main(job: Job) -> None:
    task, examples = read_task(job.input("examples"))
    folds = assign_folds(task, examples, **job.settings)
    tables.write(folds, job.output("folds"), job.provenance())


run(main)
