"""One row per sample: its onsets and its outcome."""

import numpy as np
import polars as pl

from brewlens.core.arrays import Doubles
from brewlens.outcomes.causes import causes
from brewlens.outcomes.details import favourite_tokens
from brewlens.outcomes.taxonomy import (
    OUTCOMES,
    Criteria,
    Verdicts,
    tail_confidence,
    tail_window,
    verdicts,
)
from brewlens.outcomes.trajectories import Trajectories
from brewlens.storage import layout
from brewlens.storage.results import Results


def verdicts_of(traced: Trajectories, criteria: Criteria) -> Verdicts:
    probe, confidence = traced.lenses.get("probe"), confidence_of(traced, criteria.tail_fraction)
    return verdicts(probe, traced.csd, traced.outputs, traced.task.n_choices, criteria, confidence)


def confidence_of(traced: Trajectories, tail_fraction: float) -> Doubles:
    """The tail confidence. For open answers it is that of any token in the vocabulary."""
    if not traced.task.kind.open:
        return tail_confidence(traced.csd, traced.task.n_choices, tail_fraction)
    tail = tail_window(traced.n_layers, tail_fraction)
    return np.where(traced.has_csd, favourite_tokens(traced.details["csd"], tail)[1], np.nan)


def label_frame(traced: Trajectories, criteria: Criteria) -> pl.DataFrame:
    """The rows of `outcomes.parquet` for one model and task, in the order of `traced`."""
    possible = verdicts_of(traced, criteria)
    true = np.arange(traced.samples.height), traced.labels
    last_correct = pl.Series(traced.csd[:, -1].argmax(axis=1) == traced.labels)
    return traced.samples.select(
        pl.lit(traced.model).alias("model"),
        pl.lit(traced.task.name).alias("task"),
        "id",
        "answer",
        "output",
        "answer_output",
        pl.Series("correct", possible.correct[true]),
        pl.Series("outcome", [*OUTCOMES, None]).gather(possible.outcome[true]),
        pl.lit(traced.n_layers, dtype=pl.Int64).alias("n_layers"),
        *(
            pl.Series(name, layers[true], nan_to_null=True).cast(pl.Int64)
            for name, layers in possible.layers.items()
        ),
        pl.Series("tail_confidence", possible.tail_confidence, nan_to_null=True),
        pl.when(pl.Series(traced.has_csd)).then(last_correct).alias("csd_last_correct"),
        "config",
        "program",
        *causes(traced, criteria),
        pl.lit(traced.no_probe, pl.String).alias("note"),
    )


def why_no_probes(results: Results) -> str | None:
    """Why no sample of the run has a probe, if none has. Older results have no `note`."""
    notes = results.read(layout.OUTCOMES).get_column("note", default=None)
    return None if notes is None or notes.has_nulls() else notes[0]


def why_unlabelled(results: Results) -> str | None:
    """Why no sample of the run has an outcome, if none has."""
    labels = results.read(layout.OUTCOMES, ["model", "task", "outcome"])
    if labels["outcome"].count():
        return None
    model, task, _ = labels.row(0)
    return str(results.provenance(layout.DECODED, model=model, task=task)["note"])
