"""Set the models beside each other."""

from brewlens.stages.model_comparison import model_comparison
from brewlens.workflow.job_tables import run_stage

run_stage(model_comparison)
