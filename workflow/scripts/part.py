"""Run a stage for one model or task, and write its files."""

from brewlens.workflow.job import run

run(lambda job: job.store(job.function(job.results, **job.wildcards, **job.settings)))
