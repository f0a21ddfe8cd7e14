"""Tables of patching, skipping and re-injection."""

from brewlens.stages.causal_tables import intervention_tables
from brewlens.workflow.job_tables import run_stage

run_stage(intervention_tables)
