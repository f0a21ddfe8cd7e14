"""The numbers that a run is summed up by, all in percent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from brewlens.core.task import POOLED

METRICS = {
    "resolved_pct": "Resolved",
    "overprocessed_pct": "Overprocessed",
    "misresolved_pct": "Misresolved",
    "unresolved_pct": "Unresolved",
    "no_brewing_pct": "No brewing",
    "delta_brew_norm": "Brewing duration",
}
_NUMBERS = ("value", "ci_low", "ci_high", "null_mean", "excess", "excess_low", "excess_high")


@dataclass(frozen=True)
class Line:
    """One model on one task, or on all. A cell is a row of `statistics.parquet`."""

    model: str
    task: str
    cells: dict[str, dict[str, Any]]

    @property
    def n(self) -> int:
        return int(self.cells["no_brewing_pct"]["n"])

    @property
    def label(self) -> str:
        return "all tasks" if self.task == POOLED else self.task


def headline(statistics: pl.DataFrame) -> list[Line]:
    """Each model's tasks, then its pooled line if there are several."""
    rows = statistics.filter(
        pl.col("dimension").is_null(), pl.col("metric").is_in(METRICS), pl.col("model") != POOLED
    )
    if rows.filter(pl.col("task") != POOLED)["task"].n_unique() == 1:
        rows = rows.filter(pl.col("task") != POOLED)
    scale = pl.when(pl.col("metric") == "delta_brew_norm").then(100).otherwise(1)
    groups = rows.with_columns(pl.col(_NUMBERS) * scale).partition_by("model", "task", as_dict=True)
    return [
        Line(model, task, {row["metric"]: row for row in group.iter_rows(named=True)})
        for (model, task), group in groups.items()
    ]


def by_model(lines: Sequence[Line]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {}
    for line in lines:
        found.setdefault(line.model, []).append(line)
    return found


def verdict(cell: dict[str, Any]) -> str | None:
    """Where the value stands to its null: "above", "below", "within", or None for unknown."""
    if cell["distinguishable"] is None:
        return None
    if not cell["distinguishable"]:
        return "within"
    return "above" if cell["excess_low"] > 0 else "below"


def findings(lines: Sequence[Line]) -> Iterator[str]:
    """How often Resolved, no_brewing and the brewing duration differ from their nulls."""
    leaves = [line for line in lines if line.task != POOLED]
    unit = "task" if len(by_model(lines)) == 1 else "model-task pair"
    words = {
        "above": "above its null",
        "below": "below its null",
        "within": "not distinguishable from its null",
        None: "without enough samples to tell",
    }
    for metric in ("resolved_pct", "no_brewing_pct", "delta_brew_norm"):
        found = [verdict(line.cells[metric]) for line in leaves]
        parts = [f"{text} in {found.count(key)}" for key, text in words.items() if key in found]
        parts[0] += f" of {len(leaves)} {unit}{'s' if len(leaves) > 1 else ''}"
        yield f"{METRICS[metric]} is {', '.join(parts)}."
