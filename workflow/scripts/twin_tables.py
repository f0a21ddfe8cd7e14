"""Tables of loops against their unrolled twins."""

from collections import defaultdict

import polars as pl

from brewlens.analysis.causal.effects import labelled, noted
from brewlens.analysis.causal.twins import twin_tables
from brewlens.analysis.intervals import Bootstrap
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    bootstrap = Bootstrap(settings["statistics"]["resamples"], settings["statistics"]["seed"])
    parts = defaultdict(list)
    for gaps, transplant in zip(job.inputs("gaps"), job.inputs("transplant"), strict=True):
        stored = parquet.provenance(gaps)
        ((model, record),) = stored["models"].items()
        rows = parquet.read(gaps), parquet.read(transplant)
        for name, frame in twin_tables(*rows, record["n_layers"], settings, bootstrap).items():
            parts[name].append(labelled(noted(frame, stored["note"]), model=model))
    for name, frames in parts.items():
        write_table(pl.concat(frames), job.output(name), provenance)


run(main)
