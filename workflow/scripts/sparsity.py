"""Hoyer sparsity of one model's stored states on one task."""

from brewlens import tables
from brewlens.causal.sparsity import sparsity_frame
from brewlens.hidden import HiddenStates
from brewlens.job import Job, run


def main(job: Job) -> None:
    frame = sparsity_frame(HiddenStates(job.input("hidden")))
    tables.write(frame, job.output("sparsity"), job.provenance())


run(main)
