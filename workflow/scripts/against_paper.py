"""Set this run's numbers beside the published ones."""

from brewlens.stages.against_paper import against_paper
from brewlens.workflow.job_tables import run_stage

run_stage(against_paper)
