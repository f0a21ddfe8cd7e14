"""Table 20: Hoyer sparsity by layer and outcome."""

import numpy as np
import polars as pl

from brewlens.analysis.by_program import mean_columns
from brewlens.analysis.columns import frame_of, labelled
from brewlens.analysis.intervals import Bootstrap
from brewlens.core.arrays import Doubles
from brewlens.outcomes.groups import Groups
from brewlens.outcomes.taxonomy import OUTCOMES

_SUMMARY = {
    **dict.fromkeys(["n_overprocessed", "n_resolved", "spike_layer", "gap_layer"], int),
    **dict.fromkeys(["gap", "null_gap", "p_value"], float),
}


def sparsity_by_layer(labels: pl.DataFrame, hoyer: Doubles, bootstrap: Bootstrap) -> pl.DataFrame:
    """The mean of `hoyer` ([n, L], in the order of `labels`) for each outcome."""
    frames = []
    for outcome in OUTCOMES:
        own = labels["outcome"].eq_missing(outcome)
        values = hoyer[own.to_numpy()]
        columns = [
            pl.Series("layer", np.arange(hoyer.shape[1])),
            pl.Series("n", (~np.isnan(values)).sum(axis=0)),
            *mean_columns(labels.filter(own), bootstrap, hoyer=values),
        ]
        frames.append(labelled(pl.DataFrame(columns), outcome=outcome))
    return pl.concat(frames)


def sparsity_summary(
    labels: pl.DataFrame, hoyer: Doubles, groups: Groups, permutations: int, seed: int
) -> pl.DataFrame:
    """The peak of Overprocessed sparsity, and its largest lead over Resolved.

    A maximum over layers is above zero by chance, so the same maximum is taken with the two
    outcomes shuffled. Shuffles stay within `groups`, whose prompts look alike.
    """
    defined = np.isfinite(hoyer).all(axis=1)
    used = (
        labels["outcome"].is_in(["overprocessed", "resolved"]).fill_null(False).to_numpy() & defined
    )
    values, compared = hoyer[used], labels.filter(used)
    over = (compared["outcome"] == "overprocessed").to_numpy()
    row: dict[str, float] = {"n_overprocessed": int(over.sum()), "n_resolved": int((~over).sum())}
    if over.any():
        row["spike_layer"] = int(values[over].mean(axis=0).argmax())
    if over.any() and not over.all():
        weights = np.where(over, 1 / over.sum(), -1 / (~over).sum())
        gaps = weights @ values
        strata = groups.codes[used]
        order, rng = np.argsort(strata, kind="stable"), np.random.default_rng(seed)
        shuffles = np.argsort(strata + rng.random((permutations, len(strata))), axis=1)
        null = (weights[shuffles] @ values[order]).max(axis=1)
        as_large = (null > gaps.max()) | np.isclose(null, gaps.max(), rtol=1e-9, atol=1e-12)
        row["gap_layer"], row["gap"] = int(gaps.argmax()), gaps.max()
        row["null_gap"], row["p_value"] = null.mean(), (1 + as_large.sum()) / (1 + permutations)
    return frame_of([row], _SUMMARY).with_columns(null_groups=pl.lit(groups.name))
