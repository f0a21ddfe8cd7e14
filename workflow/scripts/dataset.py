"""Read one of the user's data sets."""

from dataclasses import asdict

from brewlens.data.dataset import load_dataset
from brewlens.data.files.finding import data_digest
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    entry = job.settings
    if entry["levels"] is not None:
        entry = entry | {"dimensions": dict(entry["levels"])}
    task, examples = load_dataset(entry)
    job.require_as_planned(entry["path"], data_digest(entry["path"], entry["task"]))
    provenance = job.provenance(task=asdict(task), seed=entry["seed"])
    parquet.write(examples, job.output("examples"), provenance)


run(main)
