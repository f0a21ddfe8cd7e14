"""Which samples the page embeds. They are chosen before any lens file is read."""

import numpy as np
import polars as pl

KEY = ["model", "task", "id"]
STRATUM = ["model", "task", "outcome"]


def stratified(labels: pl.DataFrame, intervened: pl.DataFrame, limit: int) -> pl.DataFrame:
    """At most `limit` rows of `labels`, in their order, and the same ones every time.

    Each model × task × outcome takes one sample in turn, so rare outcomes are all there before
    common ones fill up. Inside one, samples whose KEY is in `intervened` go first, and then the
    configurations take turns.
    """

    def turn(*group: str) -> pl.Expr:
        return pl.int_range(pl.len()).over(group)

    shuffled = labels.with_row_index("_row")[np.random.default_rng(0).permutation(labels.height)]
    marks = intervened.select(KEY).unique().with_columns(_intervened=True)
    return (
        shuffled.join(marks, on=KEY, how="left", maintain_order="left")
        .with_columns(_turn=turn(*STRATUM, "config", "_intervened"))
        .sort("_intervened", "_turn", nulls_last=True, maintain_order=True)
        .with_columns(_turn=turn(*STRATUM))
        .sort("_turn", maintain_order=True)
        .head(limit)
        .sort("_row")
        .select(labels.columns)
    )
