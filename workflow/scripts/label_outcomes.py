"""Give each sample of one model and task its onsets and its outcome."""

from brewlens.stages.outcomes import label_outcomes
from brewlens.workflow.job import run

run(lambda job: job.store(label_outcomes(job.results, **job.wildcards, **job.settings)))
