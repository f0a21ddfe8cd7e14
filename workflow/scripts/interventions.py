"""Gather one model's per-sample rows of each intervention over the tasks."""

from brewlens.stages.interventions import interventions
from brewlens.workflow.job import run

run(lambda job: job.store(interventions(job.results, **job.wildcards, **job.settings)))
