"""Predict each scored sample's answer without a model."""

import polars as pl

from brewlens.analysis.baselines import baseline_predictions
from brewlens.storage import parquet
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job, run


def main(job: Job) -> None:
    predicted = [
        baseline_predictions(*read_task(examples), parquet.read(folds))
        for examples, folds in zip(job.inputs("examples"), job.inputs("folds"), strict=True)
    ]
    parquet.write(pl.concat(predicted), job.output("baselines"), job.provenance())


run(main)
