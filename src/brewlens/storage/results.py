"""The results of a run, addressed by the paths of `layout`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.core.reasoning import WRITTEN
from brewlens.core.task import Task
from brewlens.storage import layout, parquet
from brewlens.storage.parquet import File


class Results:
    """A results folder. In every method, `names` fill the path's {model}, {task} and so on."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    def file(self, path: str, **names: str) -> File:
        return self.folder / path.format(**names)

    def has(self, path: str, **names: str) -> bool:
        return self.file(path, **names).exists()

    def read(self, path: str, columns: Sequence[str] | None = None, **names: str) -> pl.DataFrame:
        return parquet.read(self.file(path, **names), columns)

    def provenance(self, path: str, **names: str) -> dict[str, Any]:
        return parquet.provenance(self.file(path, **names))

    def table(self, name: str) -> pl.DataFrame:
        return self.read(layout.TABLE, name=name)

    def task(self, name: str) -> Task:
        stored = self.provenance(layout.EXAMPLES, task=name)["task"]
        if self.has(layout.TITLES):  # Apart from the examples, so that a new title reruns no model.
            stored["title"] = dict(self.read(layout.TITLES).rows()).get(name, stored["title"])
        return Task.from_stored(stored)

    def examples(self, task: str, model: str | None = None) -> pl.DataFrame:
        """A task's examples. With a `model`, the column `WRITTEN` has any reasoning of its own."""
        examples = self.read(layout.EXAMPLES, task=task)
        if model is None or self.task(task).reasoning is None:
            return examples
        written = self.read(layout.REASONING, ["id", "reasoning"], model=model, task=task)
        return examples.join(written.rename({"reasoning": WRITTEN}), on="id", maintain_order="left")


class JobResults(Results):
    """A results folder as one job sees it: only its rule's inputs.

    Any other file may be an earlier config's, and a change to it would not rerun the job.
    """

    def __init__(self, folder: str | Path, inputs: Collection[Path]) -> None:
        super().__init__(folder)
        self._inputs = set(inputs)

    def file(self, path: str, **names: str) -> File:
        if not self.has(path, **names):
            raise LookupError(f"This job reads {path.format(**names)}. Add it to its rule's input.")
        return super().file(path, **names)

    def has(self, path: str, **names: str) -> bool:
        return super().file(path, **names) in self._inputs
