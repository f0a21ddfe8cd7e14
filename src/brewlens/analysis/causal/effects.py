"""Rates of an intervention, and their paired differences from each sham arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.intervals import Bootstrap, Estimate
from brewlens.causal.trials import Condition
from brewlens.core.arrays import Doubles

DECODINGS = ("answers", "vocabulary")
_CONDITION = pl.Schema(
    {"target": pl.String(), "offset": pl.Int64(), "mode": pl.String(), "alpha": pl.Float64()}
)


def condition_frame(conditions: Sequence[Condition]) -> pl.DataFrame:
    return pl.DataFrame([astuple(each) for each in conditions], _CONDITION, orient="row")


def by_task(rows: pl.DataFrame, tasks: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each task's rows, even if it has none, and then all of them."""
    for task in tasks:
        yield task, rows.filter(task=task)
    yield "all", rows


def labelled(frame: pl.DataFrame, **labels: str | None) -> pl.DataFrame:
    """`frame` with constant text columns in front."""
    constants = {
        name: pl.Series([text] * frame.height, dtype=pl.String) for name, text in labels.items()
    }
    return pl.DataFrame(constants).hstack(frame)


def noted(frame: pl.DataFrame, note: str | None) -> pl.DataFrame:
    """`frame` with a last column that says why it has no numbers, if it has none."""
    return frame.with_columns(note=pl.lit(note, pl.String))


def estimate_columns(name: str, estimate: Estimate) -> list[pl.Series]:
    """NAME, NAME_low and NAME_high."""
    return [
        pl.Series(name + suffix, np.ravel(values), nan_to_null=True)
        for suffix, values in zip(("", "_low", "_high"), estimate, strict=True)
    ]


def paired(
    rows: pl.DataFrame, conditions: Sequence[Condition], arms: Sequence[str], columns: Sequence[str]
) -> tuple[pl.DataFrame, Doubles]:
    """The samples, and their values as [samples, arms, conditions, columns]; NaN where not run."""
    samples = rows.select("task", "id", "program").unique(maintain_order=True)
    keys = ["target", "mode", "alpha"]
    placed = (
        rows.join(samples.with_row_index("i"), on=["task", "id"])
        .join(pl.DataFrame({"arm": arms}).with_row_index("j"), on="arm")
        .join(condition_frame(conditions).with_row_index("k"), on=keys)
    )
    values = np.full((samples.height, len(arms), len(conditions), len(columns)), np.nan)
    values[tuple(placed[axis].to_numpy() for axis in "ijk")] = placed.select(columns).to_numpy()
    return samples, values


def programs(samples: pl.DataFrame) -> NDArray[np.uint32]:
    """The units that intervals resample. Programs of different tasks are different."""
    return samples.select(pl.struct("task", "program").rank("dense")).to_series().to_numpy()


def mean_over_programs(values: Doubles, samples: pl.DataFrame, bootstrap: Bootstrap) -> Estimate:
    """The mean of [samples, ...] without NaN, with its interval."""
    shape = values.shape[1:]
    flat = bootstrap.mean(values.reshape(len(values), int(np.prod(shape))), programs(samples))
    return Estimate(*(part.reshape(shape) for part in flat))


def effects(
    rows: pl.DataFrame, conditions: Sequence[Condition], shams: Sequence[str], bootstrap: Bootstrap
) -> pl.DataFrame:
    """A row per condition and decoding. Without samples it has n = 0 and blanks."""
    columns = [f"correct_{decoding}" for decoding in DECODINGS]
    samples, right = paired(rows, conditions, ["treatment", *shams], columns)
    treated = right[:, 0]
    stacked = np.concatenate([right, treated[:, None] - right[:, 1:]], axis=1)
    means = mean_over_programs(stacked, samples, bootstrap)

    def part(index: int) -> Estimate:
        return Estimate(*(values[index] for values in means))

    table = condition_frame(conditions).join(
        pl.DataFrame({"decoding": DECODINGS}), how="cross", maintain_order="left_right"
    )
    table = table.with_columns(
        pl.Series("n", (~np.isnan(treated)).sum(axis=0).ravel()),
        pl.Series("n_correct", (treated == 1).sum(axis=0).ravel()),
        *estimate_columns("rate", part(0)),
    )
    for i, sham in enumerate(shams, start=1):
        table = table.with_columns(
            estimate_columns(f"{sham}_rate", part(i))[0],
            *estimate_columns(f"vs_{sham}", part(i + len(shams))),
        )
    return table


def effect_table(
    rows: pl.DataFrame,
    tasks: Sequence[str],
    subsets: tuple[str, Mapping[str, pl.Expr]],
    conditions: Sequence[Condition],
    shams: Sequence[str],
    bootstrap: Bootstrap,
) -> pl.DataFrame:
    """`effects` by task and subset. `subsets` is a column's name and a filter for each label."""
    column, filters = subsets
    return pl.concat(
        labelled(
            effects(own.filter(keep), conditions, shams, bootstrap), task=task, **{column: label}
        )
        for task, own in by_task(rows, tasks)
        for label, keep in filters.items()
    )
