"""The frame that every task becomes, whatever its source: `benchmark/{task}.parquet`."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from brewlens.core.task import Task

COLUMNS: dict[str, type[pl.DataType]] = {
    "id": pl.String,
    "code": pl.String,
    "result_var": pl.String,
    "prompt": pl.String,
    "question": pl.String,
    "answer": pl.String,
    "residual": pl.Boolean,
    "config": pl.String,
    "program": pl.String,
    "split": pl.String,
    "pair": pl.String,
}


def config_name(levels: Iterable[object]) -> str:
    return "/".join(map(str, levels)) or "all"


def last_line(prompt: str) -> str:
    """The default CSD target: the last line with text on it, and any white space after it."""
    return prompt[prompt.rstrip().rfind("\n") + 1 :]


def example_frame(task: Task, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Columns that a row lacks are null."""
    dimensions = {
        name: pl.Int64 if isinstance(levels[0], int) else pl.String
        for name, levels in task.dimensions.items()
    }
    return pl.DataFrame(list(rows), schema=COLUMNS | dimensions)
