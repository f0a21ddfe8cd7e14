"""The CRUXEval items as a task for the lenses."""

from brewlens.benchmark.cruxeval.task import cruxeval_task
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    task, examples = cruxeval_task(parquet.read(job.input("subset")), job.settings["seed"])
    job.store_examples(task, examples)


run(main)
