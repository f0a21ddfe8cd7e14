"""Threshold sweeps, the unexpectedly correct samples and the identity check."""

from brewlens.stages.outcome_checks import outcome_checks
from brewlens.workflow.job_tables import run_stage

run_stage(outcome_checks)
