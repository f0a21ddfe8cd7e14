"""The frame that every task becomes, whatever its source: `benchmark/{task}.parquet`."""

import logging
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

log = logging.getLogger(__name__)


def config_name(levels: Iterable[object]) -> str:
    return "/".join(map(str, levels)) or "all"


def last_line(prompt: str) -> str:
    """The default CSD target: the last line with text on it, and any white space after it."""
    return prompt[prompt.rstrip().rfind("\n") + 1 :]


def whole_prompt_targets(examples: pl.DataFrame) -> tuple[pl.Series, str | None]:
    """Which examples are their own CSD target, and, if any is, why that matters and the fix."""
    whole = examples["question"].str.strip_chars() == examples["prompt"].str.strip_chars()
    whole &= ~examples["residual"]
    if not whole.any():
        return whole, None
    return whole, (
        f"In {whole.sum():,} of {(~examples['residual']).sum():,} examples the CSD target is the "
        "whole prompt, so CSD writes each state back where it came from and measures only rounding "
        "noise; FJC, the brewing duration and the outcomes rest on it. Give each a `question` that "
        "asks for the answer without stating the problem, or put the question on a line of its own."
    )


def warn_of_whole_prompt_targets(task: Task, examples: pl.DataFrame) -> None:
    # After a reasoning, even the whole prompt is less than the model has read.
    if not task.reasoning and (reason := whole_prompt_targets(examples)[1]):
        log.warning(f"{task.name}: {reason}")


def example_frame(task: Task, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """The rows as a frame with the task's columns. Those that a row lacks are null."""
    dimensions = {
        name: pl.Int64 if isinstance(levels[0], int) else pl.String
        for name, levels in task.dimensions.items()
    }
    choices = {} if task.fixed else {"choices": pl.List(pl.String)}
    return pl.DataFrame(list(rows), schema=COLUMNS | choices | dimensions)
