"""Tables of patching, skipping and re-injection."""

import polars as pl

from brewlens.analysis.causal import rescue
from brewlens.analysis.causal.effects import labelled
from brewlens.analysis.intervals import Bootstrap
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run

TABLES = {
    "patching_flips": ("patching", rescue.patching_flips),
    "patching_jump": ("patching", rescue.patching_jump),
    "skipping_rescue": ("skipping", rescue.skipping_rescue),
    "reinjection_rescue": ("reinjection", rescue.reinjection_rescue),
}


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    bootstrap = Bootstrap(settings["statistics"]["resamples"], settings["statistics"]["seed"])
    for name, (experiment, make) in TABLES.items():
        frames = (
            labelled(make(parquet.read(path), settings["tasks"], settings, bootstrap), model=model)
            for model, path in zip(settings["models"], job.inputs(experiment), strict=True)
        )
        write_table(pl.concat(frames), job.output(name), provenance)


run(main)
