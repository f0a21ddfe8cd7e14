"""Which samples illustrate the outcomes: a fixed rule, so that nobody picks the prettiest."""

from collections import defaultdict

import numpy as np
import polars as pl

from brewlens.core.arrays import Doubles, Floats
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.storage import layout
from brewlens.storage.lens_files import positions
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
        traced = read_trajectories(results, str(model), str(task), lenses=LENS_NAMES)
        ids = traced.samples["id"].to_list()
        found |= {kind: (traced, ids.index(i)) for kind, i in rows["outcome", "id"].iter_rows()}
    return found


def outcome_means(
    results: Results, labels: pl.DataFrame
) -> dict[str, tuple[int, dict[str, Doubles]]]:
    """By outcome: how many of `labels` have it, and each lens's mean for the true answer [L]."""
    curves: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    labelled = labels.drop_nulls("outcome").sort("task")
    for (model, task), own in labelled.group_by("model", "task", maintain_order=True):
        traced = read_trajectories(results, model, task, lenses=LENS_NAMES)
        source = results.file(layout.PROBE, model=model, task=task)
        for (outcome,), part in own.group_by("outcome"):
            rows = positions(part["id"], traced.samples["id"], source)
            for lens, probs in traced.lenses.items():
                curves[outcome][lens].append(probs[rows, :, traced.labels[rows]])
    return {
        outcome: (
            sum(map(len, lenses["csd"])),
            {
                lens: np.concatenate(parts).mean(axis=0, dtype=float)
                for lens, parts in lenses.items()
            },
        )
        for outcome, lenses in curves.items()
    }
