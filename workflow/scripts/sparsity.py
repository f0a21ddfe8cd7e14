"""Hoyer sparsity of one model's stored states on one task."""

from brewlens.causal.sparsity import sparsity_frame
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    frame = sparsity_frame(HiddenStates(job.input("hidden")))
    parquet.write(frame, job.output("sparsity"), job.provenance())


run(main)
