"""Read one of the user's data sets."""

from brewlens.data.dataset import load_dataset
from brewlens.data.files.finding import data_digest
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    entry = job.settings
    if entry["levels"] is not None:
        entry = entry | {"dimensions": dict(entry["levels"])}
    task, examples = load_dataset(entry)
    job.require_as_planned(entry["path"], data_digest(entry["path"], entry["task"]))
    job.store_examples(task, examples)


run(main)
