"""Run Context-Stripped Decoding on one model's stored states for one task."""

from brewlens.engine.workflow import load_for_job
from brewlens.job import run
from brewlens.lenses.decode import decode_task

run(lambda job: decode_task(job, load_for_job(job)))
