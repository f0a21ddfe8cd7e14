"""Gather the labels of every model and task in one file."""

from brewlens.stages.outcomes import outcomes
from brewlens.workflow.job import run

run(lambda job: job.store(outcomes(job.results, job.settings)))
