"""The parts of `statistics.parquet` that answer the paper's tables, and the identity check."""

from collections.abc import Iterable, Mapping

import polars as pl

from brewlens.analysis.metrics import CONTROL_LAYERS, FJC_NULL, PAPER_LAYERS, SHARES
from brewlens.analysis.statistics import SEEN
from brewlens.core.task import POOLED
from brewlens.outcomes.taxonomy import OUTCOMES
from brewlens.storage import parquet
from brewlens.storage.parquet import File

_BY_LEVEL = [f"{name}_pct" for name in OUTCOMES] + ["fpcl_norm", "fjc_norm", "delta_brew_mean"]


def views(statistics: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The delivered tables by name."""
    single = statistics.filter(pl.col("model") != POOLED)
    if single["model"].n_unique() == 1:
        statistics = single  # Pooling one model would repeat its rows.
    whole = statistics.filter(pl.col("dimension").is_null()).drop("dimension", "level")
    difficulty = _only(single.filter(pl.col("dimension") != SEEN), _BY_LEVEL)
    overlap = single.filter(dimension=SEEN).drop("dimension").rename({"level": SEEN})
    return {
        "outcome_shares": _only(whole, [metric.name for metric in SHARES]),
        "onsets": _only(whole, _forms(PAPER_LAYERS)),
        "stable_onsets": _only(whole, _forms(CONTROL_LAYERS)),
        "fjc_null": _only(whole, [metric.name for metric in FJC_NULL]),
        "difficulty": difficulty,
        "difficulty_ranges": difficulty_ranges(difficulty),
        "outcomes_by_overlap": _only(overlap, _BY_LEVEL).with_columns(pl.col(SEEN) == "true"),
    }


def difficulty_ranges(difficulty: pl.DataFrame) -> pl.DataFrame:
    """Table 52: each metric's range over all levels of all dimensions, and the null's range."""
    value, level = pl.col("value"), pl.format("{}={}", "dimension", "level")
    return difficulty.group_by("model", "task", "metric", maintain_order=True).agg(
        levels=value.count(),
        lowest=value.min(),
        highest=value.max(),
        lowest_at=level.filter(value == value.min()).first(),
        highest_at=level.filter(value == value.max()).first(),
        null_lowest=pl.col("null_mean").min(),
        null_highest=pl.col("null_mean").max(),
        null_groups=pl.col("null_groups").unique(maintain_order=True).str.join("; "),
    )


def identity_check(decoded: Mapping[tuple[str, str], File]) -> pl.DataFrame:
    """How far last-layer CSD, without subtraction, lies from the model's own answer logits."""
    rows = []
    for (model, task), path in decoded.items():
        record = parquet.provenance(path)
        engine, dtype = (record["models"][model][key] for key in ("engine", "dtype"))
        rows.append((model, task, engine, dtype, float(record["identity_error"])))
    names = ["model", "task", "engine", "dtype", "identity_error"]
    return pl.DataFrame(rows, schema=names, orient="row")


def _forms(layers: Iterable[str]) -> list[str]:
    return [f"{name}_{form}" for name in layers for form in ("mean", "median", "norm")]


def _only(rows: pl.DataFrame, metrics: list[str]) -> pl.DataFrame:
    """These metrics, in this order within each group of rows."""
    kept = rows.filter(pl.col("metric").is_in(metrics))
    keys = kept.columns[: kept.columns.index("metric")]
    first_row = pl.int_range(pl.len()).alias("row")
    return (
        kept.with_columns(first_row)
        .sort(pl.col("row").min().over(keys), pl.col("metric").cast(pl.Enum(metrics)))
        .drop("row")
    )
