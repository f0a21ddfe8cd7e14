"""A task on disk: its examples, with its description in their provenance."""

from pathlib import Path

import polars as pl

from brewlens.core.task import Task
from brewlens.storage import parquet


def read_task(path: Path) -> tuple[Task, pl.DataFrame]:
    stored = parquet.provenance(path)["task"]
    return Task(**{**stored, "answers": tuple(stored["answers"])}), parquet.read(path)
