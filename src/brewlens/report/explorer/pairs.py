"""Samples' counterfactuals, and what patching between the two prompts showed."""

import json
from collections import defaultdict
from typing import Any

import polars as pl

from brewlens.core.chats import MESSAGES, is_chat
from brewlens.storage import layout
from brewlens.storage.results import Results

#: By a sample's id, and then by the kind of counterfactual.
ByKind = dict[str, dict[str, dict[str, Any]]]


def counterfactuals(results: Results, task: str, ids: pl.Series) -> ByKind:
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
        .agg(_short(pl.col("effect")))
        .group_by(keys)
        .agg(tokens="token", map="effect")
    )
    numbers = _short(pl.col("shift", "noise")), pl.col("effects").list.eval(_short(pl.element()))
    return _by_kind(pairs.select(*keys, "handover", *numbers).join(maps, on=keys, how="left"))


def _short(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers.cast(pl.Float64).round(3))


def _by_kind(rows: pl.DataFrame) -> ByKind:
    found: ByKind = defaultdict(dict)
    for row in rows.to_dicts():
        found[row.pop("id")][row.pop("kind")] = row
    return dict(found)
