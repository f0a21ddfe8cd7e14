"""Score every sample without its answer, then measure how well the scores find the outcomes."""

from brewlens.stages.detection import detection
from brewlens.workflow.job_tables import run_stage

run_stage(detection)
