"""The tasks that an experiment could not run on, and why."""

from collections.abc import Mapping, Sequence

import polars as pl

from brewlens.core.task import POOLED
from brewlens.storage import layout
from brewlens.storage.results import Results

#: Each file of one job of `intervene` records what it covered or skipped. This one is read.
RECORDING = "patching"


def skipped_tasks(results: Results, model: str, tasks: Sequence[str]) -> dict[str, str]:
    """The reason for each task on which no intervention ran. If none did, POOLED has one too."""
    found = {}
    for task in tasks:
        names = {"model": model, "task": task, "experiment": RECORDING}
        if results.has(layout.TASK_TRIALS, **names):
            found[task] = results.provenance(layout.TASK_TRIALS, **names).get("skipped")
    reasons = {task: reason for task, reason in found.items() if reason}
    return reasons | ({POOLED: reasons[tasks[0]]} if len(reasons) == len(tasks) else {})


def with_reasons(
    frame: pl.DataFrame, skipped: Mapping[str, str], note: str | None = None
) -> pl.DataFrame:
    """`frame` with a last column: why a row's task was skipped, or else `note`."""
    return frame.with_columns(
        note=pl.Series([skipped.get(task, note) for task in frame["task"]], dtype=pl.String)
    )
