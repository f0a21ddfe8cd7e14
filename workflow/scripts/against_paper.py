"""Set this run's numbers beside the published ones."""

from pathlib import Path

import polars as pl

from brewlens.report.paper.counterparts import COUNTERPARTS
from brewlens.report.paper.published import Run, against_paper, published_context, read_published
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run

PUBLISHED = Path(__file__).parents[2] / "resources" / "published_values.csv"


def main(job: Job) -> None:
    ours = pl.concat(COUNTERPARTS[name](parquet.read(job.input(name))) for name in job.named_inputs)
    models, extra = (dict(job.settings[key]) for key in ("models", "extra_models"))
    this_run = Run(models, extra, job.settings["families"], job.settings["tasks"])
    given = read_published(PUBLISHED), ours, this_run
    write_table(against_paper(*given), job.output("against_paper"), job.provenance())
    write_table(published_context(*given), job.output("published_context"), job.provenance())


run(main)
