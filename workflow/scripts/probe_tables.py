"""Tabulate accuracy by layer, the probes' controls and their convergence."""

from brewlens.stages.probe_tables import probe_tables
from brewlens.workflow.job_tables import run_stage

run_stage(probe_tables)
