"""Threshold sweeps, the unexpectedly correct samples and the identity check."""

from itertools import product

from brewlens.analysis import unexpected
from brewlens.analysis.outcome_tables import identity_check
from brewlens.analysis.sweeps import threshold_spreads, threshold_sweeps
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    pairs = list(product(job.settings["models"], job.settings["tasks"]))
    traced = (read_trajectories(RESULTS, model, task) for model, task in pairs)
    sweeps = threshold_sweeps(traced, Criteria(**job.settings["outcomes"]))
    outcomes = parquet.read(job.input("outcomes"))
    benchmark = {path.stem: read_task(path) for path in job.inputs("examples")}
    made = {
        "threshold_sweeps": sweeps,
        "threshold_spreads": threshold_spreads(sweeps),
        "unexpected_by_difficulty": unexpected.by_difficulty(outcomes, benchmark),
        "unexpected_by_literal": unexpected.by_literal(outcomes, benchmark),
        "unexpected_by_lenses": unexpected.by_lenses(outcomes),
        "identity_check": identity_check(dict(zip(pairs, job.inputs("decoded"), strict=True))),
    }
    provenance = job.provenance()
    for name, frame in made.items():
        write_table(frame, job.output(name), provenance)


run(main)
