"""Give each sample of one model and task its onsets and its outcome."""

from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import parquet
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    traced = read_trajectories(RESULTS, job.wildcards["model"], job.wildcards["task"])
    labels = label_frame(traced, Criteria(**job.settings))
    parquet.write(labels, job.output("labels"), job.provenance())


run(main)
