"""Predict each scored sample's answer without a model."""

from brewlens.stages.baselines import baselines
from brewlens.workflow.job import run

run(lambda job: job.store(baselines(job.results, job.settings)))
