"""Shares, onsets and durations with their intervals and permutation nulls."""

from brewlens.stages.outcome_statistics import outcome_statistics
from brewlens.workflow.job_tables import run_stage

run_stage(outcome_statistics)
