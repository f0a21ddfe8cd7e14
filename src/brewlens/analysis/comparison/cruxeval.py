"""How CRUXEval-O ranks models, compared with the Resolved share."""

import polars as pl
from scipy import stats

from brewlens.outcomes.shares import is_outcome

#: Two models are always perfectly correlated.
MIN_MODELS = 3


def against_resolved(accuracies: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """The models that have both measures, and Spearman's correlation across them on every row."""
    resolved = outcomes.group_by("model").agg(resolved=is_outcome("resolved").mean())
    both = accuracies.select("model", "accuracy").join(resolved, on="model", maintain_order="left")
    ranked = both.drop_nulls()
    rho = p = None
    varied = min(ranked["accuracy"].n_unique(), ranked["resolved"].n_unique()) > 1
    if ranked.height >= MIN_MODELS and varied:
        rho, p = _spearman(ranked["accuracy"], ranked["resolved"])
    return both.with_columns(
        n_models=pl.lit(ranked.height, pl.Int64),
        spearman_rho=pl.lit(rho, pl.Float64),
        spearman_p=pl.lit(p, pl.Float64),
    )


def _spearman(first: pl.Series, second: pl.Series) -> tuple[float, float]:
    """By permutation: the usual approximation gives p = 0 for three models in the same order."""
    method = stats.PermutationMethod(rng=0)
    test = stats.pearsonr(first.rank().to_numpy(), second.rank().to_numpy(), method=method)
    return float(test.statistic), float(test.pvalue)
