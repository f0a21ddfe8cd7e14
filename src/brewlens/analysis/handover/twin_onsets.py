"""FPCL and FJC of counterfactual twins, as their sample's own probes and CSD would give them."""

import numpy as np
import polars as pl

from brewlens.core.task import Task
from brewlens.lenses.csd import csd_probs
from brewlens.lenses.probe_weights import probes_of
from brewlens.outcomes.taxonomy import Criteria, verdicts
from brewlens.storage.lens_files import matrix

_ONSETS = ("fpcl", "fjc")


def twin_onsets(
    twins: pl.DataFrame,
    folds: pl.DataFrame,
    weights: pl.DataFrame,
    task: Task,
    criteria: Criteria,
    csd_residual_class: bool,
) -> pl.DataFrame:
    """The rows of `handover_twins.parquet` whose sample a probe held out, with `fpcl` and `fjc`."""
    parts = [twins.clear().with_columns(pl.lit(None, pl.Int64).alias(name) for name in _ONSETS)]
    for (fold,), probes in weights.group_by("fold", maintain_order=True):
        own = twins.join(folds.filter(fold=fold), on="id", how="semi")
        if own.is_empty():
            continue
        hidden, logits = (
            matrix(own[name]).reshape(own.height, probes.height, -1)
            for name in ("hidden", "csd_logits")
        )
        csd = csd_probs(logits, matrix(own["residual_logit"]) if csd_residual_class else None)
        labels = task.labels(own["answer"])
        probe = probes_of(probes).predict_proba(hidden)
        found = verdicts(probe, csd, labels, len(task.answers), criteria).layers
        onsets = (
            pl.Series(name, found[name][np.arange(own.height), labels], nan_to_null=True)
            for name in _ONSETS
        )
        parts.append(own.with_columns(layers.cast(pl.Int64) for layers in onsets))
    return pl.concat(parts)
