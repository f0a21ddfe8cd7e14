"""Assign a task's samples to folds."""

from brewlens.stages.folds import folds
from brewlens.workflow.job import run

run(lambda job: job.store(folds(job.results, **job.wildcards, **job.settings)))
