"""Grade every model's CRUXEval-O answers."""

import polars as pl

from brewlens import tables
from brewlens.cruxeval.scores import accuracy, graded
from brewlens.export import write_table
from brewlens.job import Job, run


def main(job: Job) -> None:
    answers = graded(pl.concat(tables.read(path) for path in job.inputs("completions")))
    template = tables.provenance(job.input("subset"))["template"]
    provenance = job.provenance(template=template)
    tables.write(answers, job.output("answers"), provenance)
    table = accuracy(answers).with_columns(template=pl.lit(template))
    write_table(table, job.output("cruxeval_accuracy"), provenance)


run(main)
