"""Which samples the page embeds. They are chosen before any lens file is read."""

from collections.abc import Sequence

import numpy as np
import polars as pl

KEY = ["model", "task", "id"]
STRATUM = ["model", "task", "outcome"]


def subset(labels: pl.DataFrame, favoured: Sequence[pl.DataFrame], limit: int) -> pl.DataFrame:
    """At most `limit` rows of `labels`, in their order, and the same ones every time.

    Half are stratified. Their relatives come next, so that there is something to compare them
    with: the same sample in other models, and the loop twin that shares its `pair`.
    """
    ranked = _stratified(labels.with_row_index("_row"), favoured).with_row_index("_rank")
    core = max(limit // 2, labels.select(STRATUM).n_unique())
    family = pl.coalesce("pair", pl.concat_str("task", "id", separator="\n"))
    rank, eldest = pl.col("_rank"), pl.col("_rank").min().over(family)
    return ranked.sort(rank >= core, eldest, rank).head(limit).sort("_row").select(labels.columns)


def _stratified(labels: pl.DataFrame, favoured: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Each model × task × outcome takes one sample in turn, so rare outcomes come early.

    Inside one, samples whose KEY is in an earlier frame of `favoured` go first, and then the
    configurations take turns.
    """

    def turn(*group: str) -> pl.Expr:
        return pl.int_range(pl.len()).over(group)

    shuffled = labels[np.random.default_rng(0).permutation(labels.height)]
    marks = pl.concat(keys.select(*KEY, _favour=place) for place, keys in enumerate(favoured))
    return (
        shuffled.join(marks.group_by(KEY).min(), on=KEY, how="left", maintain_order="left")
        .with_columns(_turn=turn(*STRATUM, "config", "_favour"))
        .sort("_favour", "_turn", nulls_last=True, maintain_order=True)
        .with_columns(_turn=turn(*STRATUM))
        .sort("_turn", maintain_order=True)
    )
