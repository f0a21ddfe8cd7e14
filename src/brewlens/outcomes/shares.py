"""What an outcome's share is a share of (Equation 6), for every table that gives one."""

import polars as pl

from brewlens.outcomes.taxonomy import BREWING_OUTCOMES, OUTCOMES

#: The outcomes that make up each share's denominator. no_brewing is left out of the other four.
AMONG = {name: BREWING_OUTCOMES if name in BREWING_OUTCOMES else OUTCOMES for name in OUTCOMES}
#: Over rows of `outcomes.parquet`: an outcome that CSD decided alone. It cannot be no_brewing.
WITHOUT_PROBE = (
    pl.col("outcome").is_in(BREWING_OUTCOMES).fill_null(False) & pl.col("fpcl").is_null()
)


def is_outcome(name: str) -> pl.Expr:
    """Whether a row of `outcomes.parquet` has this outcome, or null if its share leaves it out."""
    outcome = pl.col("outcome")
    counted = outcome.is_in(AMONG[name])
    return pl.when(counted if name in BREWING_OUTCOMES else counted & ~WITHOUT_PROBE).then(
        outcome == name
    )
