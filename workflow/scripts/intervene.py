"""Run one model's interventions on one task."""

from brewlens.stages.intervene import intervene
from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job


def main(job: Job) -> None:
    model = load_for_job(job)
    checkpoint = job.checkpoint(model.record)
    intervene(model, job.results, checkpoint, **job.wildcards, **job.stage_settings)


run(main)
