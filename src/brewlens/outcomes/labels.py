"""One row per sample: its onsets and its outcome."""

import numpy as np
import polars as pl

from brewlens.outcomes.taxonomy import OUTCOMES, Criteria, Verdicts, verdicts
from brewlens.outcomes.trajectories import Trajectories


def verdicts_of(traced: Trajectories, criteria: Criteria) -> Verdicts:
    outputs = traced.task.labels(traced.samples["output"])
    return verdicts(traced.probe, traced.csd, outputs, len(traced.task.answers), criteria)


def label_frame(traced: Trajectories, criteria: Criteria) -> pl.DataFrame:
    """The rows of `outcomes.parquet` for one model and task, in the order of `traced`."""
    possible = verdicts_of(traced, criteria)
    true = np.arange(traced.samples.height), traced.labels
    return traced.samples.select(
        pl.lit(traced.model).alias("model"),
        pl.lit(traced.task.name).alias("task"),
        "id",
        "answer",
        "output",
        "answer_output",
        pl.Series("correct", possible.correct[true]),
        pl.Series("outcome", OUTCOMES).gather(possible.outcome[true]),
        pl.lit(traced.n_layers, dtype=pl.Int64).alias("n_layers"),
        *(
            pl.Series(name, layers[true], nan_to_null=True).cast(pl.Int64)
            for name, layers in possible.layers.items()
        ),
        pl.Series("tail_confidence", possible.tail_confidence),
        pl.Series("csd_last_correct", traced.csd[:, -1].argmax(axis=1) == traced.labels),
        "config",
        "program",
    )
