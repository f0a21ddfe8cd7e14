"""Tables of loops against their unrolled twins."""

from brewlens.stages.causal_tables import twin_tables
from brewlens.workflow.job_tables import run_stage

run_stage(twin_tables)
