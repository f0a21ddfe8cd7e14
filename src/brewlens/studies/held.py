"""A study's results: in memory, over a folder that is only read, and made when first asked for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from brewlens.core.errors import BrewlensError
from brewlens.report.tables import blanked
from brewlens.stages.settings import met_needs
from brewlens.stages.types import Frames
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.parquet import File, MemoryFile
from brewlens.storage.results import Results
from brewlens.studies.recipes import RECIPE_OF, RECIPES, Recipe


class HeldResults(Results):
    def __init__(
        self, settings: dict[str, Any], records: dict[str, Any], folder: Path | None = None
    ) -> None:
        """`settings` are resolved, and `records` has each model's provenance."""
        self.settings, self.records, self.source = settings, records, folder
        self.memory: dict[str, MemoryFile] = {}
        #: Files of the folder that no longer hold.
        self.outdated: set[str] = set()

    def file(self, path: str, **names: str) -> File:
        place = path.format(**names)
        recipe = RECIPE_OF.get(names["name"] if path == layout.TABLE else path)
        if self._found(place) is None and recipe:
            self._make(recipe, {key: value for key, value in names.items() if f"{{{key}}}" in path})
        if (found := self._found(place)) is None:
            raise BrewlensError(f"This study has no {place}. Run the workflow or the study again.")
        return found

    def has(self, path: str, **names: str) -> bool:
        """Without making it."""
        return self._found(path.format(**names)) is not None

    def figure_needs(self) -> list[str]:
        """What it has, of all that some figure takes. Only the workflow probes variables."""
        return met_needs(self.settings) + ["variables"] * self.has(layout.TABLE, name="variables")

    def table_names(self) -> list[str]:
        """Those that are stored, and those that can be made."""
        met = set(met_needs(self.settings))
        made = (name for recipe in RECIPES if met >= set(recipe.needs) for name in recipe.makes)
        stored = self.source.glob(layout.TABLE.format(name="*")) if self.source else ()
        names = {name for name in made if not name.endswith(".parquet")}
        return sorted(
            names | {path.stem for path in stored if self.has(layout.TABLE, name=path.stem)}
        )

    def put(self, frame: pl.DataFrame, place: str, provenance: parquet.Provenance) -> None:
        parquet.write(frame, self._new(place), provenance)

    def put_bytes(self, content: bytes, place: str) -> None:
        self._new(place).content = pa.py_buffer(content)

    def store(self, stage: str, made: Frames, settings: Mapping[str, Any], **names: str) -> None:
        provenance = self._provenance(stage, settings, names.get("model"))
        for key, frame in made.items():
            if key.endswith(".parquet"):
                self.put(frame, key.format(**names), provenance)
            else:
                self.put(blanked(frame), layout.TABLE.format(name=key), provenance)

    def checkpoint(
        self, stage: str, outputs: Mapping[str, str], settings: Mapping[str, Any], **names: str
    ) -> Checkpoint:
        """For a stage that runs a model. `outputs` gives each one's path in `layout`."""
        files = {key: self._new(path.format(**names)) for key, path in outputs.items()}
        return Checkpoint(files, self._provenance(stage, settings, names["model"]))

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

    def _make(self, recipe: Recipe, names: dict[str, str]) -> None:
        names.pop("name", None)
        own = recipe.settings(self.settings)
        made = recipe.function(self, **names, **own) if names else recipe.function(self, own)
        # What a stage gives besides stays as it was stored.
        new = {
            key: frame
            for key, frame in made.items()
            if not self.has(key if key.endswith(".parquet") else layout.TABLE, name=key, **names)
        }
        self.store(recipe.stage.partition(".")[2], new, own, **names)

    def _provenance(
        self, stage: str, settings: Mapping[str, Any], model: str | None
    ) -> dict[str, Any]:
        records = self.records if model is None else {model: self.records[model]}
        return {"rule": stage, "settings": dict(settings), "models": records}
