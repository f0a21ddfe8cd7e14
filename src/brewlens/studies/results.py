"""A study's results: in memory, over a folder that is only read, and made when first asked for."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Settings
from brewlens.report.tables import blanked
from brewlens.stages.catalogue import MAKERS, table_names
from brewlens.stages.stage import Frames, PartStage, Pass, Stage
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.parquet import File, MemoryFile
from brewlens.storage.results import Results

if TYPE_CHECKING:
    from brewlens.engine.model import Model


class StudyResults(Results):
    def __init__(
        self, settings: Settings, records: dict[str, Any], folder: Path | None = None
    ) -> None:
        """`records` has each model's provenance, and `folder` any results that are stored."""
        self.settings, self.records, self.source = settings, records, folder
        self.memory: dict[str, MemoryFile] = {}
        #: The folder's files that are out of date, and so are not read.
        self.outdated: set[str] = set()

    def file(self, path: str, **names: str) -> File:
        place = path.format(**names)
        stage = MAKERS.get(names["name"] if path == layout.TABLE else path)
        if self._found(place) is None and stage:
            self._make(stage, {key: value for key, value in names.items() if f"{{{key}}}" in path})
        if (found := self._found(place)) is None:
            raise BrewlensError(f"This study has no {place}. Run the workflow or the study again.")
        return found

    def has(self, path: str, **names: str) -> bool:
        """Whether the file exists already. Unlike `file`, this makes nothing."""
        return self._found(path.format(**names)) is not None

    def table_names(self) -> list[str]:
        """The tables that are stored, and those that can be made."""
        stored = self.source.glob(layout.TABLE.format(name="*")) if self.source else ()
        kept = {path.stem for path in stored if self.has(layout.TABLE, name=path.stem)}
        return sorted(kept.union(table_names(self.settings)))

    def with_experiments(self, wanted: Settings) -> Settings:
        """This study's settings, with the two sections of `wanted` that `intervene` changes."""
        causal, counterfactuals = wanted["causal"], wanted["counterfactuals"]
        return {**self.settings, "causal": causal, "counterfactuals": counterfactuals}

    def run(self, stage: PartStage, **names: str) -> None:
        """Run a stage for one model or task, and keep what it returns."""
        own = stage.settings_of(self.settings, names)
        self.store(stage.name, stage.function(self, **names, **own), own, **names)

    def run_pass(self, stage: Pass, loaded: "Model", **names: str) -> None:
        own = stage.settings_of(self.settings, names)
        files = {key: self._new(path.format(**names)) for key, path in stage.outputs.items()}
        checkpoint = Checkpoint(files, self._provenance(stage.name, own, names["model"]))
        stage.function(loaded, self, checkpoint, **names, **own)

    def put(self, frame: pl.DataFrame, place: str, provenance: parquet.Provenance) -> None:
        parquet.write(frame, self._new(place), provenance)

    def put_bytes(self, content: bytes, place: str) -> None:
        self._new(place).content = pa.py_buffer(content)

    def store(self, stage: str, frames: Frames, settings: Mapping[str, Any], **names: str) -> None:
        provenance = self._provenance(stage, settings, names.get("model"))
        for key, frame in frames.items():
            if key.endswith(".parquet"):
                self.put(frame, key.format(**names), provenance)
            else:
                self.put(blanked(frame), layout.TABLE.format(name=key), provenance)

    def forget(self, table: str) -> None:
        place = layout.TABLE.format(name=table)
        self.memory.pop(place, None)
        self.outdated.add(place)

    def _found(self, place: str) -> File | None:
        if place in self.memory and self.memory[place].exists():
            return self.memory[place]
        if self.source and place not in self.outdated and (self.source / place).is_file():
            return self.source / place
        return None

    def _new(self, place: str) -> MemoryFile:
        self.memory[place] = MemoryFile(place)
        return self.memory[place]

    def _make(self, stage: Stage[Any] | PartStage, names: dict[str, str]) -> None:
        names.pop("name", None)
        if isinstance(stage, PartStage):
            return self.run(stage, **names)
        own = stage.settings_of(self.settings)
        # What a stage gives besides stays as it was stored.
        new = {
            key: frame
            for key, frame in stage.function(self, own).items()
            if not self.has(key if key.endswith(".parquet") else layout.TABLE, name=key)
        }
        self.store(stage.name, new, own)

    def _provenance(
        self, stage: str, settings: Mapping[str, Any], model: str | None
    ) -> dict[str, Any]:
        records = self.records if model is None else {model: self.records[model]}
        return {"rule": stage, "settings": dict(settings), "models": records}
