"""Answer distributions, their association with difficulty, and repeated programs."""

from brewlens.stages.benchmark_statistics import benchmark_statistics
from brewlens.workflow.job_tables import run_stage

run_stage(benchmark_statistics)
