"""Tables of where Overprocessed answers are overwritten."""

from brewlens.stages.causal_tables import rewrite_tables
from brewlens.workflow.job_tables import run_stage

run_stage(rewrite_tables)
