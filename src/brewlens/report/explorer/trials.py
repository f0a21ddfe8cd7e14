"""What the model said after each edit of a sample, read a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from brewlens.causal import selection
from brewlens.report.explorer.subset import KEY
from brewlens.storage import parquet
from brewlens.storage.parquet import File

Record = dict[str, Any]

_CONDITION = ["target", "source_layer", "layer", "mode", "alpha"]


def _batches(model: str, path: File, columns: list[str]) -> Iterator[pl.DataFrame]:
    """The rows of each sample's true answer."""
    with parquet.reader(path) as file:
        for batch in file.iter_batches(columns=["task", "id", "arm", *columns]):
            own = pl.DataFrame(batch).filter(~pl.col("arm").is_in(list(selection.ARMS.values())))
            yield own.select(pl.lit(model).alias("model"), pl.all())


def intervened(model: str, path: File) -> pl.DataFrame:
    empty = pl.DataFrame(schema=dict.fromkeys(KEY, pl.String))
    return pl.concat([empty, *(batch.select(KEY).unique() for batch in _batches(model, path, []))])


def trials(
    paths: Mapping[tuple[str, str], File], chosen: pl.DataFrame
) -> dict[tuple[str, str, str], dict[str, list[Record]]]:
    """By sample and experiment: one record per condition, with each arm's result."""
    found: dict[tuple[str, str, str], dict[str, list[Record]]] = defaultdict(dict)
    for (model, experiment), path in paths.items():
        conditions: dict[tuple[Any, ...], Record] = {}
        for batch in _batches(model, path, [*_CONDITION, "prediction", "correct"]):
            for row in batch.join(chosen, on=KEY, how="semi", maintain_order="left").to_dicts():
                sample = row["model"], row["task"], row["id"]
                key = (*sample, row["target"], row["mode"], row["alpha"])
                if key not in conditions:
                    conditions[key] = {name: row[name] for name in _CONDITION} | {"arms": {}}
                    found[sample].setdefault(experiment, []).append(conditions[key])
                conditions[key]["arms"][row["arm"]] = [row["prediction"], row["correct"]]
    return found
