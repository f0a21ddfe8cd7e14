"""Models beside each other: scaling series, base pairs and correlations (§4.2, Appendix I).

The fits are over a handful of model-level numbers. They describe; they do not test a hypothesis.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import stats

from brewlens.analysis.comparison.draws import METRICS, Draws
from brewlens.analysis.intervals import LEVEL
from brewlens.core.task import POOLED

_CONFIGURED = {
    "model": pl.String,
    "id": pl.String,
    "family": pl.String,
    "size": pl.Float64,
    "base": pl.String,
}
_RECORDED = {
    "architecture": pl.String,
    "n_layers": pl.Int64,
    "width": pl.Int64,
    "parameters": pl.Int64,
    "dtype": pl.String,
    "engine": pl.String,
    "revision": pl.String,
}
_INTERVALS = ["ci_low", "ci_high", "program_ci_low", "program_ci_high"]
_NULL = ["null_mean", "null_low", "null_high", "excess", "excess_low", "excess_high"]
TASK_MEAN = "_task_mean"


class Correlation(NamedTuple):
    n: int
    r: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p: float | None = None


class PowerLaw(NamedTuple):
    n: int
    exponent: float | None = None
    intercept: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    r_squared: float | None = None
    max_residual_dex: float | None = None


def correlation(x: ArrayLike, y: ArrayLike) -> Correlation:
    """Pearson's r over the pairs where both are defined. It takes three that vary."""
    points = np.array([x, y], dtype=float)
    points = points[:, ~np.isnan(points).any(axis=0)]
    n = points.shape[1]
    if n < 3 or np.ptp(points, axis=1).min() < 1e-9:
        return Correlation(n)
    found = stats.pearsonr(*points)
    low, high = found.confidence_interval(LEVEL)
    return Correlation(n, float(found.statistic), float(low), float(high), float(found.pvalue))


def power_law(sizes: ArrayLike, rates: ArrayLike) -> PowerLaw:
    """log10 rate = intercept + exponent · log10 size, by unweighted least squares (E.6.3).

    A rate of zero has no logarithm and is not among the `n` points. A line through two points
    fits by construction, so it gets no measure of fit.
    """
    points = np.array([sizes, rates], dtype=float)
    x, y = np.log10(points[:, (points > 0).all(axis=0)])
    if len(set(x)) < 2:
        return PowerLaw(len(x))
    line = stats.linregress(x, y)
    slope, intercept = float(line.slope), float(line.intercept)
    if len(x) < 3 or np.ptp(y) == 0:
        return PowerLaw(len(x), slope, intercept)
    margin = float(stats.t.ppf((1 + LEVEL) / 2, len(x) - 2) * line.stderr)
    worst = float(np.abs(y - intercept - slope * x).max())
    r_squared = float(line.rvalue**2)
    return PowerLaw(len(x), slope, intercept, slope - margin, slope + margin, r_squared, worst)


def inventory(
    configured: Sequence[Mapping[str, Any]], recorded: Mapping[str, Any], outcomes: pl.DataFrame
) -> pl.DataFrame:
    """Tables 1 and 60: what the config says of each model, and what was found on loading it."""
    rows = [{**recorded[entry["name"]], **entry, "model": entry["name"]} for entry in configured]
    counts = outcomes.group_by("model").agg(tasks=pl.col("task").n_unique(), n=pl.len())
    frame = pl.DataFrame(rows, schema=_CONFIGURED | _RECORDED, strict=False)
    return frame.join(counts, on="model", how="left", maintain_order="left")


def model_comparison(
    models: pl.DataFrame, statistics: pl.DataFrame, draws: Draws, tasks: Sequence[str]
) -> pl.DataFrame:
    """Tables 13, 53 and 55-58: the headline statistics, and their unweighted means over tasks."""
    headline = statistics.filter(pl.col("dimension").is_null(), pl.col("metric").is_in(METRICS))
    headline = headline.select("model", "task", "metric", "n", "value", *_INTERVALS, *_NULL)
    nulls = (
        headline.filter(pl.col("task") != POOLED)
        .group_by("model", metric=pl.col("metric") + TASK_MEAN)
        .agg(
            pl.col("n").sum(),
            null_mean=pl.when(~pl.col("null_mean").has_nulls()).then(pl.col("null_mean").mean()),
        )
    )
    means = pl.concat(
        draws.of_model(index)
        .task_mean()
        .frame([POOLED], TASK_MEAN)
        .with_columns(model=pl.lit(name))
        for index, name in enumerate(models["model"])
    )
    means = means.join(nulls, on=["model", "metric"], how="left", maintain_order="left")
    means = means.with_columns(excess=pl.col("value") - pl.col("null_mean"))
    rows = pl.concat([headline, means], how="diagonal_relaxed")
    order = pl.col("task").replace_strict([*tasks, POOLED], range(len(tasks) + 1))
    return models.select("model", "family", "size", "n_layers").join(
        rows.sort(order, maintain_order=True), on="model", maintain_order="left_right"
    )


def base_differences(
    models: pl.DataFrame, comparison: pl.DataFrame, draws: Draws, tasks: Sequence[str]
) -> pl.DataFrame:
    """Table 54: each model minus its `base`, with the same difference between their nulls."""
    names = models["model"].to_list()
    keys = dict.fromkeys(["model", "base", "task", "metric"], pl.String)
    parts = [pl.DataFrame(schema=keys | dict.fromkeys(["value", *_INTERVALS], pl.Float64))]
    for model, base in _pairs(models):
        gap = draws.of_model(names.index(model)) - draws.of_model(names.index(base))
        rows = pl.concat([gap.frame(tasks), gap.task_mean().frame([POOLED], TASK_MEAN)])
        parts.append(rows.with_columns(model=pl.lit(model), base=pl.lit(base)))
    found = pl.concat(parts, how="diagonal").rename({"value": "difference"})
    for side in ("model", "base"):
        own = comparison.select(
            pl.col("model").alias(side),
            "task",
            "metric",
            pl.col("value").alias(f"{side}_value"),
            pl.col("null_mean").alias(f"{side}_null"),
        )
        found = found.join(own, on=[side, "task", "metric"], how="left", maintain_order="left")
    null_difference = pl.col("model_null") - pl.col("base_null")
    return found.select(
        *keys,
        "model_value",
        "base_value",
        "difference",
        *_INTERVALS,
        null_difference=null_difference,
    )


def model_correlations(models: pl.DataFrame, comparison: pl.DataFrame) -> pl.DataFrame:
    """FPCL against Resolved over models and tasks (Figure 14), and each pair's FJC over tasks.

    `null_r` correlates the nulls of the same numbers: what the answers play no part in.
    """
    by_task = comparison.filter(pl.col("task") != POOLED)

    def correlate(x: pl.DataFrame, y: pl.DataFrame, on: list[str]) -> tuple[Any, ...]:
        both = x.join(y, on=on, suffix="_y")
        null = correlation(both["null_mean"], both["null_mean_y"])
        return *correlation(both["value"], both["value_y"]), null.r

    onsets, resolved = by_task.filter(metric="fpcl_norm"), by_task.filter(metric="resolved_pct")
    overall = correlate(onsets, resolved, ["model", "task"])
    rows = [("fpcl_norm with resolved_pct", POOLED, None, *overall)]
    for model, base in _pairs(models):
        ours, theirs = (by_task.filter(metric="fjc_norm", model=name) for name in (model, base))
        rows.append(("fjc_norm with its base's", model, base, *correlate(ours, theirs, ["task"])))
    keys = dict.fromkeys(["correlation", "model", "base"], pl.String)
    return pl.DataFrame(rows, keys | _fitted(Correlation) | {"null_r": pl.Float64}, orient="row")


def no_brewing_scaling(comparison: pl.DataFrame) -> pl.DataFrame:
    """E.6.3 for each family: the task mean of no_brewing, in percent, against size in billions."""
    rates = comparison.filter(metric="no_brewing_pct" + TASK_MEAN).drop_nulls(["family", "size"])
    rows = [
        (
            family,
            series.height,
            *power_law(series["size"], series["value"]),
            power_law(series["size"], series["null_mean"]).exponent,
        )
        for (family,), series in rates.group_by("family", maintain_order=True)
    ]
    schema = {"family": pl.String, "models": pl.Int64} | _fitted(PowerLaw)
    return pl.DataFrame(rows, schema | {"null_exponent": pl.Float64}, orient="row")


def _pairs(models: pl.DataFrame) -> list[tuple[Any, ...]]:
    return models.select("model", "base").drop_nulls().rows()


def _fitted(result: type[Correlation | PowerLaw]) -> dict[str, Any]:
    return {name: pl.Int64 if name == "n" else pl.Float64 for name in result._fields}
