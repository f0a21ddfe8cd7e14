"""The arguments of `brewlens.study` as a config, checked by the workflow's own schemas."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brewlens.benchmark.configured import configured_tasks
from brewlens.core.config import load_schema, validated
from brewlens.core.errors import BrewlensError
from brewlens.core.installation import SCHEMAS
from brewlens.core.settings import Config
from brewlens.core.task import Task
from brewlens.data.answer_sets import OPEN
from brewlens.data.rows import Source, source_name, source_path
from brewlens.data.spelling import plain

_WORKFLOW_ONLY = ("cluster", "exclude_models", "output", "variables")
_DESCRIBES_A_MODEL = {"name", "family", "size", "base"}


def config_of(
    records: Mapping[str, Any], examples: Source | None, settings: Mapping[str, Any]
) -> Config:
    """The study's config, from each model's record. The examples become the first of `datasets`."""
    given = _as_in_yaml(settings)
    cruxeval = given["cruxeval"] if isinstance(given.get("cruxeval"), dict) else {}
    unused = [key for key in _WORKFLOW_ONLY if key in given]
    if isinstance(given.get("circuits"), dict) and given["circuits"].get("models"):
        unused.append("circuits.models")
    if unused := unused + [f"cruxeval.{k}" for k in ("enabled", "extra_models") if cruxeval.get(k)]:
        raise BrewlensError(f"`{unused[0]}` is a setting of the workflow only. Leave it out.")
    known = load_schema(SCHEMAS)["properties"]["datasets"]["items"]["properties"]
    entry = {key: given.pop(key) for key in known if key in given}
    if examples is not None:
        given["datasets"] = [_dataset(examples, entry), *given.get("datasets", [])]
    elif entry:
        raise BrewlensError(f"`{next(iter(entry))}` describes the examples. Pass `examples` too.")
    if given.get("datasets") or given.get("generators") or cruxeval.get("lenses"):
        given.setdefault("tasks", [])
    return validated(given | {"models": _models(records, given.get("models", []))}, SCHEMAS)


def tasks_of(config: Config, examples: Source | None) -> Iterator[tuple[Task, pl.DataFrame, int]]:
    """Each task with its examples, and the seed that drew them."""
    if examples is not None:
        first, *others = config["datasets"]
        config = {**config, "datasets": [first | {"path": examples}, *others]}
    for task in configured_tasks(config):
        yield *task.make(), task.seed


def name_of(text: str) -> str:
    """A name for tables and folders, from a model's id or a file's name."""
    return re.sub(r"[^a-z0-9._-]+", "-", Path(text).name.lower()).strip("-._")


def _dataset(examples: Source, entry: dict[str, Any]) -> dict[str, Any]:
    path = source_path(examples)
    name = name_of(path.name.partition(".")[0]) if path else ""
    if (answers := entry.get("answers")) not in (None, OPEN):
        answers = [plain(answer) for answer in answers]
    described = {"path": source_name(examples), "answers": answers}
    return {"name": name if name not in ("", "all") else "examples"} | entry | described


def _models(records: Mapping[str, Any], described: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for entry in described:
        if entry.get("name") not in records or set(entry) - _DESCRIBES_A_MODEL:
            raise BrewlensError(
                f"`models` gives the family, size or base of {', '.join(records)} by `name`, and "
                f"not {entry}. How a model runs is an argument of `brewlens.load`."
            )
    by_name = {entry["name"]: entry for entry in described}
    return [
        {"name": name, "id": record["id"]} | by_name.get(name, {})
        for name, record in records.items()
    ]


def _as_in_yaml(value: Any) -> Any:
    """Turn tuples, ranges, arrays and paths into the lists and texts that the schemas know."""
    if isinstance(value, Mapping):
        return {key: _as_in_yaml(item) for key, item in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "__iter__") and not isinstance(value, str):
        items = sorted(value) if isinstance(value, set | frozenset) else value
        return [_as_in_yaml(item) for item in items]
    return value
