"""Hoyer sparsity of one model's stored states on one task."""

from brewlens.stages.sparsity import sparsity
from brewlens.workflow.job import run

run(lambda job: job.store(sparsity(job.results, **job.wildcards, **job.settings)))
