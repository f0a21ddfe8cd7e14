"""A user's examples as a task."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any

import polars as pl

from brewlens.core.cue_tasks import CUE_TASKS
from brewlens.core.errors import BrewlensError
from brewlens.core.task import ALIASES, Kind, Task
from brewlens.data.cells import COUNTERFACTUAL_COLUMNS
from brewlens.data.choices import with_other_answers
from brewlens.data.doubts import warn_of_unfair_answers
from brewlens.data.examples import config_name, example_frame, warn_of_whole_prompt_targets
from brewlens.data.files.finding import bare_name
from brewlens.data.levels import ordered
from brewlens.data.own_task import own_task
from brewlens.data.program_key import program_key, text_key
from brewlens.data.reader import read_table
from brewlens.data.records import column_name
from brewlens.data.rows import read_rows, source_name, source_path
from brewlens.data.spelling import plain, shown, whole

log = logging.getLogger(__name__)


def load_dataset(entry: Mapping[str, Any]) -> tuple[Task, pl.DataFrame]:
    """The task and examples of an item of the config's `datasets`, with its defaults filled in.

    Its `path` may also be data in memory, as for `read_examples`.
    """
    rows, answers, chats = table = read_table(
        entry["path"],
        entry["answers"],
        entry["dimensions"] or [],
        entry["task"],
        entry.get("columns"),
    )
    # A list with an answer twice is refused as it was given.
    listed = entry["answers"] if answers.fixed and entry["answers"] else list(answers.fixed)
    task = _describe({**entry, "answers": listed}, rows, answers.kind)
    task = replace(task, chat=table.chat(task.chat))
    if entry["sample"] is not None:
        rows = _sample(rows, list(task.dimensions), entry["sample"], entry["seed"])
    splits = set(rows.filter(~pl.col("residual"))["split"])
    if splits not in ({None}, {"train", "eval"}):
        raise BrewlensError(
            f"{source_name(entry['path'])}: there must be rows to train probes on and rows to "
            "score. Add both splits, remove the `split` column to use folds, or raise `sample`."
        )
    if task.kind.open:
        rows = with_other_answers(rows, task.name, task.answer_suffix, entry["seed"])
    if not task.fixed:
        task = replace(task, most_choices=max(rows["choices"].list.len()))
    log.info(
        f"{task.name}: {rows.height:,} examples; answers {shown(task.answers) or task.kind}; "
        f"dimensions {task.dimensions or 'none'}."
    )
    as_text = [name for name, levels in task.dimensions.items() if isinstance(levels[0], str)]
    completed = (
        row
        | {
            "config": config_name(row[name] for name in task.dimensions),
            "program": _program(row),
            "pair": None,
        }
        for row in rows.cast(dict.fromkeys(as_text, pl.String)).iter_rows(named=True)
    )
    examples = example_frame(task, completed)
    if "counterfactual_answer" in rows:
        if "counterfactual" in task.dimensions:
            raise BrewlensError(f"{task.name}: `counterfactual` holds prompts, not levels.")
        examples = examples.hstack(rows.select(COUNTERFACTUAL_COLUMNS))
    if chats and "messages" in task.dimensions:
        raise BrewlensError(f"{task.name}: `messages` holds chats here. Rename the dimension.")
    aliases = [ALIASES] * (task.kind.open and ALIASES in rows)
    examples = examples.hstack([rows[name] for name in (*chats, *aliases)])
    warn_of_whole_prompt_targets(task, examples)
    warn_of_unfair_answers(task, examples)
    return task, examples


def own_cells(entry: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By the id that `load_dataset` gives a row: its place, and its cells as they were written."""
    path, task, columns = entry["path"], entry["task"], entry.get("columns")
    ids = read_table(path, entry["answers"], entry["dimensions"] or [], task, columns).rows["id"]
    rows = zip(ids, read_rows(path, columns, task), strict=True)
    return {name: row.cells | {"where": row.where} for name, row in rows}


def _describe(entry: Mapping[str, Any], rows: pl.DataFrame, kind: Kind) -> Task:
    """The data set's `Task`. One with a CUE-Bench task's name and columns gets its defaults."""
    named, path = entry["dimensions"], source_path(entry["path"])
    cue = CUE_TASKS.get(entry["task"] or (bare_name(path) if path else ""))
    if cue and set(cue.dimensions) <= set(rows.columns):
        defaults = {"title": cue.title, "neutral_target": cue.neutral_target}
        if named is None:
            named, defaults["primary_dimension"] = cue.dimensions, cue.primary_dimension
        entry = {**entry, **{key: entry[key] or value for key, value in defaults.items()}}
    elif named is None and "source" in rows and path and path.is_dir():
        named = ["source"]
        log.warning(f"{path}: all files form one task. Set `task` to take one of them.")

    dimensions = {}
    for header in [named] if isinstance(named, str) else named or []:
        column = rows[column_name(header)]
        found = column.unique(maintain_order=True).to_list()
        if not isinstance(named, Mapping):
            dimensions[column.name] = ordered(found)
            continue
        listed = [plain(level) for level in named[header]]
        listed = [whole(level) if isinstance(level, str) else level for level in listed]
        # CUE-Bench's own levels were not known when the rows were read.
        if strange := [level for level in found if str(level) not in map(str, listed)]:
            raise BrewlensError(
                f"{source_name(entry['path'])}: `{header}` has the level {strange[0]!r}, which is "
                f"not among {listed}. List it under `dimensions`."
            )
        dimensions[column.name] = listed
    primary = entry["primary_dimension"] and column_name(entry["primary_dimension"])
    return own_task({**entry, "primary_dimension": primary}, dimensions, kind)


def _sample(rows: pl.DataFrame, dimensions: list[str], size: int, seed: int) -> pl.DataFrame:
    """`size` rows, in proportion from each split and configuration. A smaller size is a subset."""
    stratum = ["split", "residual", *dimensions]
    draw = pl.lit(pl.Series([Random(f"{seed}/{name}").random() for name in rows["id"]]))
    position = (pl.col("#draw").rank("ordinal") - pl.col("#draw").first()) / pl.len()
    chosen = position.over(stratum).rank("ordinal") <= size
    return rows.with_columns(draw.alias("#draw")).filter(chosen).drop("#draw")


def _program(row: Mapping[str, Any]) -> str:
    if row["group"] is not None:
        return str(row["group"])
    if row["code"] is None or row["code"] not in row["prompt"]:
        return text_key(row["prompt"])
    try:
        return program_key(row["code"])
    except (SyntaxError, RecursionError, MemoryError):  # Not Python, so compared as text.
        return text_key(row["code"])
