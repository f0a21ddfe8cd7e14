"""Tables of Hoyer sparsity by layer and outcome."""

from brewlens.stages.causal_tables import sparsity_tables
from brewlens.workflow.job_tables import run_stage

run_stage(sparsity_tables)
