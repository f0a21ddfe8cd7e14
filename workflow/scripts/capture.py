"""Store one model's last-token states, output and logit lens on one task."""

from brewlens.engine.workflow import load_for_job
from brewlens.job import run
from brewlens.lenses.capture import capture_task

run(lambda job: capture_task(job, load_for_job(job)))
