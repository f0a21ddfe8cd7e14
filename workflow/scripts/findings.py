"""A verdict on each claim, and the layer from which each lens beats its null."""

from brewlens.stages.findings import findings
from brewlens.workflow.job_tables import run_stage

run_stage(findings)
