"""Make the twins of one task's samples."""

from brewlens.stages.counterfactuals import counterfactuals
from brewlens.workflow.job import run

run(lambda job: job.store(counterfactuals(job.results, job.wildcards["task"], **job.settings)))
