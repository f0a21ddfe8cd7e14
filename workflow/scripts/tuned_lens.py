"""Read one task through one model's tuned lens."""

from brewlens.lenses.tuned import tuned_lens_of
from brewlens.stages.tuned_lens import tuned_lens
from brewlens.workflow.job import Job, run
from brewlens.workflow.job_model import load_for_job


def main(job: Job) -> None:
    model, lens = load_for_job(job), tuned_lens_of(job.input("translators"))
    tuned_lens(model, lens, job.results, job.checkpoint(model.record), **job.wildcards)


run(main)
