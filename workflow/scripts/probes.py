"""Fit a probe per fold and layer, and score the held-out samples."""

from brewlens.lenses.cross_fit import cross_fit, read_probe_rows
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    options = dict(job.settings)
    rows = read_probe_rows(job.input("examples"), job.input("folds"), options.pop("residual_class"))
    result = cross_fit(HiddenStates(job.input("hidden")), rows, **options)
    parquet.write(result.weights, job.output("weights"), job.provenance())
    parquet.write(result.fits, job.output("fits"), job.provenance())
    parquet.write(result.lens, job.output("probe"), job.provenance())


run(main)
