"""Every share, onset and duration with its intervals, its permutation null and the excess."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from brewlens.analysis import metrics
from brewlens.analysis.intervals import LEVEL, band
from brewlens.analysis.metrics import COLUMNS
from brewlens.analysis.tallies import Resampling, Tally, pool_models, pool_tasks, tally
from brewlens.core.arrays import Bools
from brewlens.core.errors import BrewlensError
from brewlens.core.task import POOLED, Task
from brewlens.outcomes.groups import logged_groups, null_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.taxonomy import DURATIONS, Criteria
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.storage import layout, parquet
from brewlens.storage.lens_files import positions
from brewlens.storage.results import Results

#: A dimension of every task: did the sample's program occur in its probe's training rows?
SEEN = "seen"
_KEYS = ("model", "task", "dimension", "level", "metric")
_NUMBERS = (
    *("value", "ci_low", "ci_high", "program_ci_low", "program_ci_high"),
    *("null_mean", "null_low", "null_high", "excess", "excess_low", "excess_high"),
)
_SCHEMA = pl.Schema(
    [(name, pl.String()) for name in _KEYS]
    + [(name, pl.Int64()) for name in ("n", "count")]
    + [(name, pl.Float64()) for name in _NUMBERS]
    + [("null_groups", pl.String())]
)
Row = tuple[Any, ...]


def stored_statistics(
    results: Results,
    models: Sequence[str],
    tasks: Sequence[str],
    criteria: Criteria,
    resampling: Resampling,
) -> pl.DataFrame:
    """The rows of `statistics.parquet`, from the stored lenses."""

    def stored() -> Iterator[tuple[list[Trajectories], Bools]]:
        for task in tasks:
            traced = [read_trajectories(results, model, task) for model in models]
            path = results.file(layout.FOLDS, task=task)
            folds = parquet.read(path, ["id", "seen"])
            rows = positions(traced[0].samples["id"], folds["id"], path)
            yield traced, folds["seen"].to_numpy()[rows]

    return summarise(stored(), criteria, resampling)


def summarise(
    tasks: Iterator[tuple[list[Trajectories], Bools | None]],
    criteria: Criteria,
    resampling: Resampling,
) -> pl.DataFrame:
    """All statistics. `tasks` gives each task's trajectories by model, and its samples' SEEN."""
    rows: list[Row] = []
    together: list[Tally] = []
    grouped_by: list[str] = []
    notes: list[Row] = []
    for traced, seen in tasks:
        task, samples = traced[0].task, _shared_samples(traced)
        depths = {one.model: one.n_layers for one in traced}
        possible = [metrics.contributions(verdicts_of(t, criteria), t.n_layers) for t in traced]
        notes += [(one.model, task.name, one.no_probe) for one in traced]
        groups = logged_groups(task, samples)
        grouped_by.append(groups.described(task))
        whole = tally(possible, task, samples, groups.codes, resampling)
        together = list(map(pool_tasks, together, whole)) if together else whole
        rows += _rows(whole, depths, (task.name, None, None), groups.described(task))
        for dimension, level, chosen in _levels(task, samples, seen):
            # Medians are left out here: their histograms would be most of the work.
            part = [each[chosen, :, : len(COLUMNS)] for each in possible]
            own = samples.filter(chosen)
            # A level of a dropped dimension would cut the task's groups into single samples again.
            within = (
                groups._replace(codes=groups.codes[chosen])
                if dimension == SEEN
                else null_groups(task, own)
            )
            found = tally(part, task, own, within.codes, resampling)
            rows += _rows(found, depths, (task.name, dimension, level), within.described(task))
    rows += _rows(together, depths, (POOLED, None, None), "; ".join(dict.fromkeys(grouped_by)))
    frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row").with_columns(cs.float().fill_nan(None))
    low, high = pl.col("excess_low"), pl.col("excess_high")
    # A duration exceeds its null even when both lenses turn right at the same layer.
    judged = low.is_not_null() & ~pl.col("metric").str.contains_any(list(DURATIONS))
    distinguishable = pl.when(judged).then((low > 0) | (high < 0))
    reasons = pl.DataFrame(notes, dict.fromkeys(["model", "task", "note"], pl.String), orient="row")
    frame = frame.join(reasons, on=["model", "task"], how="left", maintain_order="left")
    return frame.select(
        pl.exclude("null_groups", "note"),
        distinguishable.alias("distinguishable"),
        "null_groups",
        "note",
    ).sort(pl.col("model").cast(pl.Enum([*depths, POOLED])), maintain_order=True)


def _shared_samples(traced: Sequence[Trajectories]) -> pl.DataFrame:
    first = traced[0]
    for other in traced[1:]:
        if not other.samples["id"].equals(first.samples["id"]):
            raise BrewlensError(
                f"The probes of {first.model} and {other.model} scored different samples of "
                f"{first.task.name}, so they come from different runs. Delete "
                f"lenses/*/{first.task.name}/probe.parquet and run the workflow again."
            )
    return first.samples


def _levels(
    task: Task, samples: pl.DataFrame, seen: Bools | None
) -> Iterator[tuple[str, str, Bools]]:
    for dimension, levels in task.dimensions.items():
        for level in levels:
            yield dimension, str(level), samples[dimension].eq_missing(level).to_numpy()
    if seen is not None:
        yield SEEN, "true", seen
        yield SEEN, "false", ~seen


def _rows(
    tallies: Sequence[Tally], depths: dict[str, int], where: Row, groups: str
) -> Iterator[Row]:
    for (model, n_layers), sums in zip(depths.items(), tallies, strict=True):
        yield from ((model, *where, *row, groups) for row in _estimates(sums, n_layers))
    pooled = pool_models(tallies, list(depths.values()))
    yield from ((POOLED, *where, *row, groups) for row in _estimates(pooled, None))


def _estimates(sums: Tally, n_layers: int | None) -> Iterator[Row]:
    for metric in metrics.ratios(n_layers):
        top, bottom = metric.columns
        count = int(sums.observed[top]) if metric.name.endswith("_pct") else None
        null = metric.of(sums.expected), metric.of(sums.expected_by_program)
        numbers = _numbers(sums, partial(_bounded, metric), bottom, *null)
        yield metric.name, int(sums.observed[bottom]), count, *numbers
    for name in metrics.PAPER_LAYERS if len(sums.observed) > len(COLUMNS) else ():
        median, bottom = partial(metrics.median, name=name), COLUMNS.index(f"has_{name}")
        drawn = np.ma.masked_invalid(median(sums.permuted))
        mean = np.float64(drawn.mean() if drawn.count() else np.nan)
        numbers = _numbers(sums, median, bottom, mean, mean)
        yield f"{name}_median", int(sums.observed[bottom]), None, *numbers


def _bounded(metric: metrics.Metric, sums: Any) -> Any:
    """The metric of one set of sums, or of each draw, unless their 95% band has no upper end.

    A draw with something over nothing is infinite. If many are, the band of the others would
    leave out the largest values, and with them its own mean.
    """
    top, bottom = (sums[..., column] for column in metric.columns)
    unbounded = np.mean((top > 0) & (bottom == 0)) > (1 - LEVEL) / 2
    return np.where(unbounded, np.nan, metric.of(sums))


def _numbers(
    sums: Tally, statistic: Any, denominator: int, null_mean: Any, null_by_program: Any
) -> list[float]:
    """The _NUMBERS of one metric."""
    value, by_program = statistic(sums.observed), statistic(sums.by_program)
    draws = np.array([statistic(sums.by_sample), by_program, by_program - null_by_program])
    # One sample, or one program, says nothing about spread.
    draws[sums.units[[0, 1, 1], denominator] < 2] = np.nan
    low, high = band(draws.T)
    null_low, null_high = band(statistic(sums.permuted))
    # The bootstrap is too narrow for rare events, and the null's band for repeated programs.
    excess_low = np.minimum(low[2], value - null_high)
    excess_high = np.maximum(high[2], value - null_low)
    excess = np.round([value - null_mean, excess_low, excess_high], 12) + 0.0
    found = [value, low[0], high[0], low[1], high[1], null_mean, null_low, null_high, *excess]
    return [float(number) for number in found]
