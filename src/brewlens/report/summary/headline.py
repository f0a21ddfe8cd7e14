"""The numbers that a run is summed up by, all in percent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from brewlens.core.task import POOLED
from brewlens.outcomes.groups import CONFIGURATION, OWN_CHOICES

METRICS = {
    "resolved_pct": "Resolved",
    "overprocessed_pct": "Overprocessed",
    "misresolved_pct": "Misresolved",
    "unresolved_pct": "Unresolved",
    "no_brewing_pct": "No brewing",
    "delta_brew_norm": "Brewing duration",
}
DURATION = "delta_brew_norm"
_NUMBERS = (
    *("value", "program_ci_low", "program_ci_high"),
    *("null_mean", "excess", "excess_low", "excess_high"),
)


@dataclass(frozen=True)
class Line:
    """One model on one task, or on all. A cell is a row of `statistics.parquet`."""

    model: str
    task: str
    label: str
    cells: dict[str, dict[str, Any]]

    @property
    def n(self) -> int:
        return max(int(cell["n"]) for cell in self.cells.values())

    @property
    def without_probe(self) -> bool:
        return self.n > 0 and self.cells["no_brewing_pct"]["n"] == 0


def headline(statistics: pl.DataFrame, titles: Mapping[str, str]) -> list[Line]:
    """Each model's tasks, then its pooled line if there are several."""
    rows = statistics.filter(
        pl.col("dimension").is_null(), pl.col("metric").is_in(METRICS), pl.col("model") != POOLED
    )
    if rows.filter(pl.col("task") != POOLED)["task"].n_unique() == 1:
        rows = rows.filter(pl.col("task") != POOLED)
    scale = pl.when(pl.col("metric") == DURATION).then(100).otherwise(1)
    groups = rows.with_columns(pl.col(_NUMBERS) * scale).partition_by("model", "task", as_dict=True)
    labels = {**titles, POOLED: "All tasks"}
    return [
        Line(model, task, labels[task], {row["metric"]: row for row in group.to_dicts()})
        for (model, task), group in groups.items()
    ]


def null_scope(lines: Sequence[Line]) -> str:
    """The groups within which the nulls swap answers. Older results used configurations."""
    found = {line.task: line.cells["no_brewing_pct"].get("null_groups") for line in lines}
    names = {task: name for task, name in found.items() if task != POOLED and name}
    coarser = [t for t, name in names.items() if name.removesuffix(OWN_CHOICES) != CONFIGURATION]
    own = OWN_CHOICES if any(name.endswith(OWN_CHOICES) for name in names.values()) else ""
    others = f" (in {', '.join(coarser)}, where those are too small, within coarser groups)"
    return f"within each configuration{others if coarser else ''}{own}"


def probe_remark(lines: Sequence[Line]) -> str:
    """A remark on the tasks that have outcomes without a probe, or "" if there are none."""
    tasks = dict.fromkeys(one.task for one in lines if one.without_probe and one.task != POOLED)
    return bool(tasks) * (
        f"Probes cannot apply to {', '.join(tasks)}, whose answers recur too rarely. There CSD's "
        "own onset stands in for FJC, the four outcomes are shares of all samples, and No brewing "
        "and the duration are blank."
    )


def side(cell: dict[str, Any]) -> str | None:
    """Whether a share lies "above" or "below" its null, if it is distinguishable from it.

    The duration exceeds its null even where both lenses turn right together, so it has no side.
    """
    if cell["metric"] == DURATION or not cell["distinguishable"]:
        return None
    return "above" if cell["excess_low"] > 0 else "below"


def tone(cell: dict[str, Any]) -> str | None:
    """Whether a share is "better" or "worse" than its null. More is better only for Resolved."""
    if (found := side(cell)) is None:
        return None
    return "better" if (found == "above") == (cell["metric"] == "resolved_pct") else "worse"
