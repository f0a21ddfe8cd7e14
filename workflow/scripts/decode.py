"""Run Context-Stripped Decoding on one model's stored states for one task."""

from brewlens.stages.decode import decode_task
from brewlens.workflow.job import run
from brewlens.workflow.job_model import load_for_job

run(lambda job: decode_task(job, load_for_job(job)))
