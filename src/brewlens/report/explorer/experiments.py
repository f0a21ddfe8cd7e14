"""What the edits of each sample showed, and what patching from its counterfactuals did."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from brewlens.causal import selection
from brewlens.core.chats import MESSAGES, is_chat
from brewlens.report.explorer.subset import KEY
from brewlens.storage import layout, parquet
from brewlens.storage.parquet import File
from brewlens.storage.results import Results

#: An object of the JSON that the page holds.
Record = dict[str, Any]
_CONDITION = ["target", "source_layer", "layer", "mode", "alpha"]
#: By a sample's id, and then by the kind of counterfactual.
ByKind = dict[str, dict[str, dict[str, Any]]]


def _batches(model: str, path: File, columns: list[str]) -> Iterator[pl.DataFrame]:
    """The file's trials, a batch at a time, without the shams that follow a false answer."""
    with parquet.reader(path) as file:
        for batch in file.iter_batches(columns=["task", "id", "arm", *columns]):
            own = pl.DataFrame(batch).filter(~pl.col("arm").is_in(list(selection.ARMS.values())))
            yield own.select(pl.lit(model).alias("model"), pl.all())


def intervened(model: str, path: File) -> pl.DataFrame:
    """The KEY of each sample that has a trial in this file."""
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


def counterfactuals(results: Results, task: str, ids: pl.Series) -> ByKind:
    """The counterfactual prompts of these samples, with their answers."""
    pairs = results.read(layout.COUNTERFACTUALS, task=task).filter(pl.col("id").is_in(set(ids)))
    found = _by_kind(
        pairs.select("id", "kind", prompt="counterfactual", answer="counterfactual_answer")
    )
    examples, column = results.examples(task), MESSAGES["counterfactual"]
    if column in examples:
        for name, chat in examples.select("id", column).rows():
            if "given" in found.get(name, {}) and is_chat(chat or ""):
                found[name]["given"]["messages"] = json.loads(chat)
    return found


def patched(results: Results, model: str, task: str) -> ByKind:
    """Each pair that was run. `tokens` and `map`, [token][layer], are null if it has no map."""
    keys = ["id", "kind"]
    pairs, cells = (
        results.read(layout.HANDOVER_FILES[name], model=model).filter(task=task)
        for name in ("pairs", "map")
    )
    maps = (
        cells.sort("after_change", "layer")
        .group_by(*keys, "after_change", "token", maintain_order=True)
        .agg(_rounded(pl.col("effect")))
        .group_by(keys)
        .agg(tokens="token", map="effect")
    )
    numbers = (
        _rounded(pl.col("shift", "noise")),
        pl.col("effects").list.eval(_rounded(pl.element())),
    )
    return _by_kind(pairs.select(*keys, "handover", *numbers).join(maps, on=keys, how="left"))


def _rounded(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers.cast(pl.Float64).round(3))


def _by_kind(rows: pl.DataFrame) -> ByKind:
    found: ByKind = defaultdict(dict)
    for row in rows.to_dicts():
        found[row.pop("id")][row.pop("kind")] = row
    return dict(found)
