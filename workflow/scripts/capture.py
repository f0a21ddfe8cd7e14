"""Store one model's last-token states, output and logit lens on one task."""

from brewlens.stages.capture import capture_task
from brewlens.workflow.job import run
from brewlens.workflow.job_model import load_for_job

run(lambda job: capture_task(job, load_for_job(job)))
