"""How far a model and its base differ when both are given the same permuted answers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brewlens.analysis import metrics
from brewlens.analysis.comparison.draws import METRICS
from brewlens.analysis.comparison.models import TASK_MEAN
from brewlens.analysis.intervals import band
from brewlens.analysis.tallies import Resampling
from brewlens.core.arrays import Doubles
from brewlens.core.task import POOLED
from brewlens.outcomes.groups import null_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.storage.results import Results

_KEYS = ["model", "task", "metric"]


def with_null_bands(
    differences: pl.DataFrame,
    results: Results,
    tasks: Sequence[str],
    criteria: Criteria,
    resampling: Resampling,
) -> pl.DataFrame:
    """`base_differences` with `null_low` and `null_high`, the central 95% of those differences."""

    def permuted(model: str) -> Doubles:
        runs = (read_trajectories(results, model, task) for task in tasks)
        return np.stack([_permuted(traced, criteria, resampling) for traced in runs], axis=1)

    labels = [(task, metric) for task in tasks for metric in METRICS]
    labels += [(POOLED, metric + TASK_MEAN) for metric in METRICS]
    rows = []
    for model, base in differences.select("model", "base").unique().iter_rows():
        gaps = permuted(model) - permuted(base)
        ends = band(np.hstack([gaps.reshape(len(gaps), -1), gaps.mean(axis=1)]))
        rows += [(model, *label, *own) for label, *own in zip(labels, *ends, strict=True)]
    schema = dict.fromkeys(_KEYS, str) | dict.fromkeys(["null_low", "null_high"], float)
    bands = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    return differences.join(bands, on=_KEYS, how="left", maintain_order="left")


def _permuted(traced: Trajectories, criteria: Criteria, resampling: Resampling) -> Doubles:
    """[permutations, METRICS]. The permutations depend on the task alone, so models share them."""
    task, samples = traced.task, traced.samples
    null = resampling.null(task, samples, null_groups(task, samples).codes)
    sums = null.sums(metrics.contributions(verdicts_of(traced, criteria), traced.n_layers))
    known = {metric.name: metric for metric in metrics.ratios(traced.n_layers)}
    return np.column_stack([known[name].of(sums) for name in METRICS])
