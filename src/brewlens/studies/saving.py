"""A study as a results folder, laid out as the workflow's."""

import gc
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tqdm import tqdm

from brewlens.core.errors import BrewlensError
from brewlens.core.files import atomic, write_text
from brewlens.core.settings import Config, sliced
from brewlens.figures import theme
from brewlens.report.summary.evidence import figure_link
from brewlens.report.summary.provenance import seeds
from brewlens.report.tables import write_table
from brewlens.stages.catalogue import TABLES
from brewlens.stages.presenting.explorer import PageSettings, explorer
from brewlens.stages.presenting.figures import FIGURES, figure, figure_settings
from brewlens.stages.presenting.summary import SummarySettings, summary
from brewlens.storage import layout
from brewlens.storage.ownership import OwnFiles
from brewlens.studies.results import StudyResults


def save(results: StudyResults, config: Config, folder: Path, overwrite: bool) -> Path:
    """Write the study whole or not at all. It replaces only what brewlens made."""
    own = OwnFiles(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if folder / layout.OUTCOMES not in set(own):
            raise BrewlensError(f"{folder} holds something other than a study. Name a new folder.")
        if not overwrite:
            raise BrewlensError(f"{folder} holds a study. Name another, or pass overwrite=True.")
    # Inside a folder that exists, which may be the working directory or a disk of its own.
    beside = folder if folder.exists() else folder.parent
    try:
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving.", dir=beside) as scratch:
            new = Path(scratch, "new")
            _write(results, config, new)
            OwnFiles(new).add(_files(new))
            if folder.exists():
                _exchange(own, new, Path(scratch, "old"))
            else:
                new.rename(folder)
    except OSError as error:
        raise BrewlensError(
            f"Cannot write {folder}: {error}. Check the free space and permissions."
        ) from error
    return folder


def _exchange(own: OwnFiles, new: Path, old: Path) -> None:
    """Move our files out to `old`, and those of `new` in. After an error, all is as it was."""
    folder, listing = own.folder, own.folder / layout.OWN_FILES
    arriving = {file: folder / file.relative_to(new) for file in _files(new)}
    own.require_replaceable(set(arriving.values()) - {listing}, "Name another folder.")
    leaving = {*own, *filter(Path.is_file, arriving.values())}
    moves = [(file, old / file.relative_to(folder)) for file in leaving] + list(arriving.items())
    # Without its outcomes a folder does not open, so even a kill leaves no mixture of two studies.
    outcomes = folder / layout.OUTCOMES
    moves.sort(key=lambda move: (move[1] == outcomes) - (move[0] == outcomes))
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
    for emptied in sorted({up for file in leaving for up in file.parents}, reverse=True):
        if emptied.is_relative_to(folder) and not any(emptied.iterdir()):
            emptied.rmdir()


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


@contextmanager
def _old_objects_spared() -> Iterator[None]:
    """Hide old objects from the garbage collector. Drawing would send it through all of torch."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@_old_objects_spared()
def _write(results: StudyResults, config: Config, folder: Path) -> None:
    settings = results.settings
    if results.source:
        left_out = results.outdated | ({layout.REPORT} if results.outdated else set())
        for file in OwnFiles(results.source):
            if (name := file.relative_to(results.source).as_posix()) not in left_out:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, folder / name)
    for name in tqdm(results.table_names(), desc="tables", leave=False):
        csv = (folder / layout.TABLE.format(name=name)).with_suffix(".csv")
        why_empty = TABLES[name].why_empty if name in TABLES else ""
        write_table(
            results.table(name), csv, results.provenance(layout.TABLE, name=name), why_empty
        )
    pictures = {name: about for name, about in FIGURES.items() if about.in_run(settings)}
    empty = []
    for name, about in tqdm(pictures.items(), desc="figures", leave=False):
        for model in about.models(settings) if about.models else [None]:
            drawn = figure(results, figure_settings(settings), name, model)
            file = folder / about.path.format(name=name, model=model)
            # An opened run's own empty figures stay, since its index of the paper links to them.
            if not theme.is_empty(drawn) or file.exists():
                theme.save(drawn, file)
            elif model:
                empty.append(figure_link(name, model))
    pages = summary(
        results, {**sliced(settings, SummarySettings), "seeds": dict(seeds(config))}, empty
    ) | {
        layout.EXPLORER: explorer(results, sliced(settings, PageSettings)),
        layout.CONFIG: json.dumps(config, indent=2, sort_keys=True) + "\n",
    }
    for path, text in pages.items():
        write_text(text, folder / path)
    for path, kept in results.memory.items():
        if kept.content is not None:
            with atomic(folder / path) as scratch:
                scratch.write_bytes(kept.content)
