"""Grade every model's CRUXEval-O answers."""

import polars as pl

from brewlens.benchmark.cruxeval.scores import accuracy, graded
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    answers = graded(pl.concat(parquet.read(path) for path in job.inputs("completions")))
    template = parquet.provenance(job.input("subset"))["template"]
    provenance = job.provenance(template=template)
    parquet.write(answers, job.output("answers"), provenance)
    table = accuracy(answers).with_columns(template=pl.lit(template))
    write_table(table, job.output("cruxeval_accuracy"), provenance)


run(main)
