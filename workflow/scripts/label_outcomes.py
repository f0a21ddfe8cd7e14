"""Give each sample of one model and task its onsets and its outcome."""

from brewlens import tables
from brewlens.job import RESULTS, Job, run
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories


def main(job: Job) -> None:
    traced = read_trajectories(RESULTS, job.wildcards["model"], job.wildcards["task"])
    labels = label_frame(traced, Criteria(**job.settings))
    tables.write(labels, job.output("labels"), job.provenance())


run(main)
