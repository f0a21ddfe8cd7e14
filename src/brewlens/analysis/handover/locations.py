"""Where the change travels: by layer and token, and by head."""

import numpy as np
import polars as pl

from brewlens.analysis.by_program import mean_over_programs
from brewlens.analysis.columns import estimate_columns, noted
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal.handover.following import ONE_CAUSE

#: The map's columns. `between` is the sum over all tokens that are far from both ends.
POSITIONS = ("change", "change+1", "change+2", "between", "last-3", "last-2", "last-1", "last")
#: By column of the head table: its arm, and what it measures.
_HELD_OUT = {
    f"{arm}_{measure}": (arm, measure)
    for measure in ("restored", "lost")
    for arm in ("alone", "top", "random", "same_layer")
}


def map_table(rows: pl.DataFrame, bootstrap: Bootstrap) -> pl.DataFrame:
    """A row per position and layer, from rows of `handover_map.parquet`."""
    after, before = pl.col("after_change"), pl.col("before_end")
    position = (
        pl.when(before == 0)
        .then(pl.lit("last"))
        .when(after == 0)
        .then(pl.lit("change"))
        .when((before <= 3) & (before <= after))
        .then(pl.format("last-{}", before))
        .when(after <= 2)
        .then(pl.format("change+{}", after))
        .otherwise(pl.lit("between"))
    )
    summed = rows.group_by("task", "id", "program", "layer", position=position).agg(
        pl.col("effect").sum()
    )
    ordered = summed.sort(pl.col("position").cast(pl.Enum(POSITIONS)), "layer")
    return _means(ordered, ["position", "layer"], ["effect"], bootstrap)


def head_table(rows: pl.DataFrame, bootstrap: Bootstrap) -> pl.DataFrame:
    """A row per head, best first, from rows of `handover_heads.parquet`.

    `chosen_effect` is from the half that ranks them. All after it is from the other half.
    The intervals resample the pairs' programs, one rank at a time. The ranking and the sets of
    control heads stay fixed, so the intervals do not cover the luck of either.
    """
    chosen = rows.filter(arm="chosen").rename({"restored": "chosen_effect"})
    table = _means(chosen, ["rank", "layer", "head"], ["chosen_effect"], bootstrap)
    table = table.rename({"n": "n_chosen"})
    keys = ["task", "id", "kind", "program", "rank"]
    wide = rows.filter(arm="top").select(keys)
    for name, (arm, measure) in _HELD_OUT.items():
        own = rows.filter(arm=arm).select(*keys, pl.col(measure).alias(name))
        wide = wide.join(own, on=keys, maintain_order="left")
    swapped = wide.filter(~ONE_CAUSE).rename({"top_restored": "swap_restored"})
    for part in (
        _means(wide.filter(ONE_CAUSE), ["rank"], list(_HELD_OUT), bootstrap),
        _means(swapped, ["rank"], ["swap_restored"], bootstrap).rename({"n": "n_swap"}),
    ):
        table = table.join(part, on="rank", how="left", maintain_order="left")
    return table.with_columns(pl.col("n", "n_swap").fill_null(0))


def or_reason(table: pl.DataFrame, reason: str) -> pl.DataFrame:
    """`table` with a `note`. Without rows, it gets one with n = 0, blanks and the reason."""
    if table.height:
        return noted(table, None)
    counts = pl.col("^n(_.*)?$").fill_null(0)
    return noted(table.clear(1).with_columns(counts), reason)


def _means(
    rows: pl.DataFrame, by: list[str], names: list[str], bootstrap: Bootstrap
) -> pl.DataFrame:
    """For each value of `by`, in the order of `rows`: `n`, and each column's mean over pairs."""
    cells = rows.select(by).unique(maintain_order=True)
    pairs = rows.select("task", "id", "program").unique().sort("id")
    placed = rows.join(pairs.with_row_index("i"), on="id").join(cells.with_row_index("j"), on=by)
    values = np.full((pairs.height, len(names), cells.height), np.nan)
    values[placed["i"], :, placed["j"]] = placed.select(names).to_numpy()
    table = cells.with_columns(n=pl.Series((~np.isnan(values[:, 0])).sum(axis=0), dtype=pl.Int64))
    for name, *estimate in zip(names, *mean_over_programs(values, pairs, bootstrap), strict=True):
        table = table.with_columns(estimate_columns(name, estimate))
    return table
