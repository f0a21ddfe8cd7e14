"""Turn stored CSD logits into the lens's distribution."""

from brewlens.stages.csd import csd
from brewlens.workflow.job import run

run(lambda job: job.store(csd(job.results, **job.wildcards, **job.settings)))
