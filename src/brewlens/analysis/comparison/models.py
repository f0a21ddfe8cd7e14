"""Models beside each other: scaling series, base pairs and correlations (§4.2, Appendix I)."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from brewlens.analysis.comparison.draws import METRICS, Draws
from brewlens.analysis.comparison.fits import Correlation, PowerLaw, correlation, power_law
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
_LEAF = ["model", "task"]
TASK_MEAN = "_task_mean"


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
    leaves = comparison.filter(pl.col("task") != POOLED)

    def correlate(x: pl.DataFrame, y: pl.DataFrame, on: list[str]) -> tuple[Any, ...]:
        both = x.join(y, on=on, suffix="_y")
        null = correlation(both["null_mean"], both["null_mean_y"])
        return *correlation(both["value"], both["value_y"]), null.r

    onsets, resolved = leaves.filter(metric="fpcl_norm"), leaves.filter(metric="resolved_pct")
    rows = [("fpcl_norm with resolved_pct", POOLED, None, *correlate(onsets, resolved, _LEAF))]
    for model, base in _pairs(models):
        ours, theirs = (leaves.filter(metric="fjc_norm", model=name) for name in (model, base))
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
