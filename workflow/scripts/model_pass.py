"""Load a model, and run a stage with it."""

from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job


def main(job: Job) -> None:
    loaded = load_for_job(job)
    checkpoint = job.checkpoint(loaded.record)
    own = {key: value for key, value in job.settings.items() if key != "model"}
    job.function(loaded, job.results, checkpoint, **job.wildcards, **own)


run(main)
