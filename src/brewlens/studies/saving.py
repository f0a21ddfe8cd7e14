"""A study as a results folder, laid out as the workflow's."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from brewlens.core.errors import BrewlensError
from brewlens.core.files import atomic, write_text
from brewlens.figures import theme
from brewlens.report.tables import write_table
from brewlens.stages.explorer import explorer
from brewlens.stages.figures import RUN_FIGURES, figure, figure_names, models_shown
from brewlens.stages.settings import met_needs
from brewlens.stages.summary import summary
from brewlens.storage import layout
from brewlens.studies.held import HeldResults


def save(results: HeldResults, config: dict[str, Any], folder: Path, overwrite: bool) -> Path:
    """The folder appears whole or not at all, and what it replaces stays until then."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not (folder / layout.OUTCOMES).is_file():
            raise BrewlensError(f"{folder} holds something other than a study. Name a new folder.")
        if not overwrite:
            raise BrewlensError(f"{folder} holds a study. Name another, or pass overwrite=True.")
    place = folder.resolve()
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{place.name}.", dir=place.parent) as scratch:
            _write(results, config, Path(scratch, "new"))
            if place.exists():
                place.rename(Path(scratch, "old"))
            Path(scratch, "new").rename(place)
    except OSError as error:
        raise BrewlensError(
            f"Cannot write {folder}: {error}. Check the free space and permissions."
        ) from error
    return folder


def _write(results: HeldResults, config: dict[str, Any], folder: Path) -> None:
    settings = results.settings
    if results.source:
        shutil.copytree(results.source, folder)
        if results.outdated:
            (folder / layout.REPORT).unlink(missing_ok=True)
    for name in tqdm(results.table_names(), desc="tables", leave=False):
        csv = (folder / layout.TABLE.format(name=name)).with_suffix(".csv")
        write_table(results.table(name), csv, results.provenance(layout.TABLE, name=name))
    for name in tqdm(figure_names(met_needs(settings)), desc="figures", leave=False):
        path = layout.FIGURE if name in RUN_FIGURES else layout.MODEL_FIGURE
        for model in [None] if name in RUN_FIGURES else models_shown(name, settings):
            drawn = figure(results, settings, name, model)
            theme.save(drawn, folder / path.format(name=name, model=model))
    pages = summary(results, settings) | {
        layout.EXPLORER: explorer(results, settings),
        layout.CONFIG: json.dumps(config, indent=2, sort_keys=True) + "\n",
    }
    for path, text in pages.items():
        write_text(text, folder / path)
    for path, file in results.memory.items():
        if file.content is not None:
            with atomic(folder / path) as scratch:
                scratch.write_bytes(file.content)
