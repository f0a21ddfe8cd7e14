"""Train probes by SGD and record every epoch."""

from brewlens.stages.probe_training import probe_training
from brewlens.workflow.job import run

run(lambda job: job.store(probe_training(job.results, **job.wildcards, **job.settings)))
