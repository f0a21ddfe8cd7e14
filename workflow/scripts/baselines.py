"""Predict each scored sample's answer without a model."""

import polars as pl

from brewlens import tables
from brewlens.analysis.baselines import baseline_predictions
from brewlens.job import Job, run
from brewlens.task import read_task


def main(job: Job) -> None:
    predicted = [
        baseline_predictions(*read_task(examples), tables.read(folds))
        for examples, folds in zip(job.inputs("examples"), job.inputs("folds"), strict=True)
    ]
    tables.write(pl.concat(predicted), job.output("baselines"), job.provenance())


run(main)
