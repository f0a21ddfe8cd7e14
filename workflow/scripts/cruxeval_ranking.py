"""Set CRUXEval-O accuracy beside the Resolved share."""

from brewlens import tables
from brewlens.cruxeval.scores import against_resolved
from brewlens.export import write_table
from brewlens.job import Job, run


def main(job: Job) -> None:
    outcomes = tables.read(job.input("outcomes"), ["model", "outcome"])
    table = against_resolved(tables.read(job.input("accuracy")), outcomes)
    write_table(table, job.output("cruxeval_ranking"), job.provenance())


run(main)
