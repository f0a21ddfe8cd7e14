"""Draw the threshold sweeps."""

from brewlens.figures import theme
from brewlens.figures.controls import threshold_curves
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    sweeps, spreads = (parquet.read(job.input(name)) for name in ("sweeps", "spreads"))
    theme.save(threshold_curves(sweeps, spreads), job.output("threshold_curves"))


run(main)
