"""Set CRUXEval-O accuracy beside the Resolved share."""

from brewlens.analysis.comparison.cruxeval import against_resolved
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    outcomes = parquet.read(job.input("outcomes"), ["model", "outcome"])
    table = against_resolved(parquet.read(job.input("accuracy")), outcomes)
    write_table(table, job.output("cruxeval_ranking"), job.provenance())


run(main)
