"""What an outcome's share is a share of (Equation 6), for every table that gives one."""

import polars as pl

from brewlens.outcomes.taxonomy import BREWING_OUTCOMES, OUTCOMES

#: The outcomes that make up each share's denominator. no_brewing is left out of the other four.
AMONG = {name: BREWING_OUTCOMES if name in BREWING_OUTCOMES else OUTCOMES for name in OUTCOMES}


def is_outcome(name: str) -> pl.Expr:
    """Over rows of `outcomes.parquet`: its mean is the share, since other rows are null."""
    outcome = pl.col("outcome")
    return pl.when(outcome.is_in(AMONG[name])).then(outcome == name)
