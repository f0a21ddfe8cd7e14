"""Fit a probe per fold and layer, and score the held-out samples."""

from brewlens.stages.probes import probes
from brewlens.workflow.job import run

run(lambda job: job.store(probes(job.results, **job.wildcards, **job.settings)))
