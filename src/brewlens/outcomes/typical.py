"""Which samples illustrate the outcomes: a fixed rule, so that nobody picks the prettiest."""

import polars as pl

from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.storage.results import Results

#: Programs up to this long fit a figure, and are preferred.
READABLE_LINES = 14


def typical_ids(labels: pl.DataFrame) -> pl.DataFrame:
    """Per outcome, the row nearest that outcome's median FPCL, FJC and tail confidence.

    `labels` holds one model's rows of `outcomes.parquet`, and `lines`, the prompt's length.
    """
    features = [pl.col(name) / pl.col("n_layers") for name in ("fpcl", "fjc")]
    features.append(pl.col("tail_confidence"))
    distance = pl.sum_horizontal((x - x.median().over("outcome")).abs() for x in features)
    ranked = labels.sort(pl.col("lines") > READABLE_LINES, distance, maintain_order=True)
    return ranked.unique("outcome", keep="first", maintain_order=True)


def typical_samples(results: Results, labels: pl.DataFrame) -> dict[str, tuple[Trajectories, int]]:
    """For each outcome that one model's `labels` hold: a task's trajectories and a row of them."""
    lines = pl.col("prompt").str.count_matches(r"(?m)^.*\S")
    lengths = pl.concat(
        results.examples(task).select("id", task=pl.lit(task), lines=lines)
        for task in labels["task"].unique()
    )
    chosen = typical_ids(
        labels.drop_nulls("outcome").join(lengths, on=["task", "id"], maintain_order="left")
    )
    found: dict[str, tuple[Trajectories, int]] = {}
    for (model, task), rows in chosen.group_by("model", "task"):
        traced = read_trajectories(results, str(model), str(task))
        ids = traced.samples["id"].to_list()
        found |= {kind: (traced, ids.index(i)) for kind, i in rows["outcome", "id"].iter_rows()}
    return found
