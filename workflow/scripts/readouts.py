"""Ways to read an answer without its label, beside the model's own output."""

from brewlens.stages.readouts import readouts
from brewlens.workflow.job_tables import run_stage

run_stage(readouts)
