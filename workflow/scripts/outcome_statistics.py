"""Shares, onsets and durations with their intervals and permutation nulls."""

from brewlens.analysis.outcome_tables import views
from brewlens.analysis.statistics import outcome_statistics
from brewlens.analysis.tallies import Resampling
from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    statistics = outcome_statistics(
        RESULTS,
        settings["models"],
        settings["tasks"],
        Criteria(**settings["outcomes"]),
        Resampling(**settings["statistics"]),
    )
    parquet.write(statistics, job.output("statistics"), provenance)
    for name, frame in views(statistics).items():
        write_table(frame, job.output(name), provenance)


run(main)
