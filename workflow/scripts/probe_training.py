"""Train probes by SGD and record every epoch."""

from brewlens.lenses.cross_fit import read_probe_rows
from brewlens.lenses.training_curves import training_curves
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    options = dict(job.settings)
    rows = read_probe_rows(job.input("examples"), job.input("folds"), options.pop("residual_class"))
    curves = training_curves(HiddenStates(job.input("hidden")), rows, **options)
    parquet.write(curves, job.output("curves"), job.provenance())


run(main)
