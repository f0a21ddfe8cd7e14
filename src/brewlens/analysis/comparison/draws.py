"""Bootstrap draws of the headline statistics, with all models resampled on the same samples.

Shared resamples make a difference between two models a paired one. Tasks are resampled apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from brewlens.analysis.intervals import Bootstrap, band, divide
from brewlens.core.arrays import Doubles
from brewlens.core.errors import BrewlensError
from brewlens.outcomes.shares import is_outcome
from brewlens.outcomes.taxonomy import OUTCOMES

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
