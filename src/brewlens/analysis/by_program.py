"""Means and their differences, with intervals that resample the programs of several tasks."""

import numpy as np
import polars as pl

from brewlens.analysis.columns import estimate_columns
from brewlens.analysis.intervals import Bootstrap, Estimate, band, divide
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.grouping import group_totals, row_codes


def programs(samples: pl.DataFrame) -> Ints:
    """The units that intervals resample. Programs of different tasks are different."""
    return row_codes(samples, "task", "program")


def mean_over_programs(values: Doubles, samples: pl.DataFrame, bootstrap: Bootstrap) -> Estimate:
    """The mean of [samples, ...] without NaN, with its interval."""
    shape = values.shape[1:]
    flat = bootstrap.mean(values.reshape(len(values), int(np.prod(shape))), programs(samples))
    return Estimate(*(part.reshape(shape) for part in flat))


def mean_columns(samples: pl.DataFrame, bootstrap: Bootstrap, **values: Doubles) -> list[pl.Series]:
    """The `estimate_columns` of each array's `mean_over_programs`, under its keyword."""
    means = {name: mean_over_programs(each, samples, bootstrap) for name, each in values.items()}
    return [column for name, mean in means.items() for column in estimate_columns(name, mean)]


def difference_over_programs(
    first: tuple[pl.DataFrame, Doubles], second: tuple[pl.DataFrame, Doubles], bootstrap: Bootstrap
) -> Estimate:
    """The difference of two means over different samples, each given with its values.

    A program that is on both sides is resampled as one.
    """
    shape, width = first[1].shape[1:], int(np.prod(first[1].shape[1:]))
    if not (len(first[1]) and len(second[1])):
        return Estimate(*np.full((3, *shape), np.nan))
    values = np.full((len(first[1]) + len(second[1]), 2, width), np.nan)
    values[: len(first[1]), 0] = first[1].reshape(-1, width)
    values[len(first[1]) :, 1] = second[1].reshape(-1, width)
    columns = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1).reshape(len(values), -1)
    units = group_totals(columns, programs(pl.concat([first[0], second[0]])))

    def difference(sums: Doubles) -> Doubles:
        totals, counts = np.moveaxis(sums.reshape(-1, 2, 2, width), 1, 0)
        means = divide(totals, counts)
        return means[:, 0] - means[:, 1]

    # One program says nothing about spread.
    enough = (np.count_nonzero(units.reshape(-1, 2, 2, width)[:, 1], axis=0) > 1).all(axis=0)
    ends = (np.where(enough, end, np.nan) for end in band(difference(bootstrap.sums(units))))
    return Estimate(*(part.reshape(shape) for part in (difference(units.sum(axis=0)), *ends)))
