"""Set CRUXEval-O accuracy beside the Resolved share."""

from brewlens.analysis.comparison.cruxeval import against_resolved
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    outcomes = parquet.read(job.input("outcomes"), ["model", "task", "outcome"])
    # CRUXEval is the outside check, so its own outcomes are no part of the share.
    outcomes = outcomes.filter(~outcomes["task"].is_in(job.settings["left_out"]))
    table = against_resolved(parquet.read(job.input("accuracy")), outcomes)
    write_table(table, job.output("cruxeval_ranking"), job.provenance())


run(main)
