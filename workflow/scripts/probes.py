"""Fit a probe per fold and layer, and score the held-out samples."""

from brewlens import tables
from brewlens.hidden import HiddenStates
from brewlens.job import Job, run
from brewlens.lenses.cross_fit import cross_fit, read_probe_rows


def main(job: Job) -> None:
    options = dict(job.settings)
    rows = read_probe_rows(job.input("examples"), job.input("folds"), options.pop("residual_class"))
    result = cross_fit(HiddenStates(job.input("hidden")), rows, **options)
    tables.write(result.weights, job.output("weights"), job.provenance())
    tables.write(result.fits, job.output("fits"), job.provenance())
    tables.write(result.lens, job.output("probe"), job.provenance())


run(main)
