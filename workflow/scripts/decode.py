"""Run Context-Stripped Decoding on one model's stored states for one task."""

from brewlens.stages.decode import decode
from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job


def main(job: Job) -> None:
    model = load_for_job(job)
    decode(model, job.results, job.checkpoint(model.record), **job.wildcards, **job.stage_settings)


run(main)
