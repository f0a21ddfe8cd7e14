"""Gather the tuned lenses' held-out KL."""

from brewlens.stages.tuned_lens_kl import tuned_lens_kl
from brewlens.workflow.job_tables import run_stage

run_stage(tuned_lens_kl)
