"""Tables of the counterfactual pairs."""

from brewlens.stages.handover_tables import handover_tables
from brewlens.workflow.job_tables import run_stage

run_stage(handover_tables)
