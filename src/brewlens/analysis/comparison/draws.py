"""Draws of the headline statistics, with the same resamples and permuted answers for all models.

Sharing them makes a difference between two models a paired one. Tasks are resampled apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from brewlens.analysis import metrics
from brewlens.analysis.comparison.models import TASK_MEAN
from brewlens.analysis.intervals import Bootstrap, band, divide
from brewlens.analysis.tallies import Resampling
from brewlens.core.arrays import Doubles
from brewlens.core.errors import BrewlensError
from brewlens.core.task import POOLED
from brewlens.outcomes.groups import null_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.shares import is_outcome
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.storage.results import Results

#: Each is the mean of a column; a null leaves the sample out of it.
METRICS = {
    **{f"{name}_pct": 100 * is_outcome(name) for name in OUTCOMES},
    "fpcl_norm": pl.col("fpcl") / pl.col("n_layers"),
    "fjc_norm": pl.col("fjc") / pl.col("n_layers"),
    "delta_brew_mean": pl.col("fjc") - pl.col("fpcl"),
    "delta_brew_norm": (pl.col("fjc") - pl.col("fpcl")) / pl.col("n_layers"),
}
COLUMNS = ["model", "task", "id", "program", "outcome", "n_layers", "fpcl", "fjc"]


class Draws(NamedTuple):
    """`value` is [..., metrics]; the draws have one more axis in front. NaN is undefined."""

    value: Doubles
    by_sample: Doubles
    by_program: Doubles

    def of_model(self, index: int) -> "Draws":
        """[tasks, metrics] out of [models, tasks, metrics]."""
        return Draws(self.value[index], self.by_sample[:, index], self.by_program[:, index])

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(*(a - b for a, b in zip(self, other, strict=True)))

    def task_mean(self) -> "Draws":
        """Every task weighs the same, and a task without a value leaves the mean undefined."""
        return Draws(*(array.mean(axis=-2, keepdims=True) for array in self))

    def frame(self, tasks: Sequence[str], suffix: str = "") -> pl.DataFrame:
        """A row for each task and metric of [tasks, metrics]."""
        columns = {"value": self.value.ravel()}
        for prefix, draws in (("ci", self.by_sample), ("program_ci", self.by_program)):
            columns[f"{prefix}_low"], columns[f"{prefix}_high"] = band(
                draws.reshape(len(draws), -1)
            )
        keys = pl.DataFrame(
            {"task": task, "metric": metric + suffix} for task in tasks for metric in METRICS
        )
        return keys.hstack(pl.DataFrame(columns).fill_nan(None))


def headline_draws(
    outcomes: pl.DataFrame, models: Sequence[str], tasks: Sequence[str], resamples: int, seed: int
) -> Draws:
    """The METRICS and their draws, as [models, tasks, metrics]."""
    groups = outcomes.sort("id").partition_by("model", "task", as_dict=True)
    per_task = []
    for index, task in enumerate(tasks):
        frames = [groups[model, task] for model in models]
        if not all(frame["id"].equals(frames[0]["id"]) for frame in frames):
            raise BrewlensError(
                f"The models were scored on different samples of {task}, so their outcomes come "
                "from different runs. Delete the folder outcomes/ of the results and "
                "run the workflow again."
            )
        per_task.append(_task_draws(frames, Bootstrap(resamples, [seed, index])))
    return Draws(*(np.stack(arrays, axis=-2) for arrays in zip(*per_task, strict=True)))


def _task_draws(frames: list[pl.DataFrame], bootstrap: Bootstrap) -> list[Doubles]:
    values = np.hstack([frame.select(**METRICS).cast(pl.Float64).to_numpy() for frame in frames])
    defined = ~np.isnan(values)
    columns = np.hstack([np.nan_to_num(values), defined])

    def means(sums: Doubles) -> Doubles:
        return divide(*np.split(sums, 2, axis=-1))

    found = [means(columns.sum(axis=0))]
    for units in (frames[0]["id"].to_numpy(), frames[0]["program"].to_numpy()):
        # One unit says nothing about spread.
        enough = [len(set(units[column])) > 1 for column in defined.T]
        found.append(np.where(enough, means(bootstrap.sums(columns, units)), np.nan))
    return [array.reshape(*array.shape[:-1], len(frames), len(METRICS)) for array in found]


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
