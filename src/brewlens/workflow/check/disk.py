"""Room for the weights and the results."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.storage import layout
from brewlens.workflow.check.ledger import Ledger

#: Lenses, probes and tables, as a share of the hidden states.
_REST = 0.1


def results_bytes(folder: Path, per_example: Mapping[str, int], examples: Mapping[str, int]) -> int:
    """What a run adds, from the size of each model's states and the length of each task."""
    sizes = {
        folder / layout.HIDDEN.format(model=model, task=task): width * count
        for model, width in per_example.items()
        for task, count in examples.items()
    }
    new = [size - (path.stat().st_size if path.is_file() else 0) for path, size in sizes.items()]
    # A running job holds its states twice.
    return int((1 + _REST) * sum(size for size in new if size > 0) + max([0, *new]))


def check_disks(ledger: Ledger, needs: Mapping[Path, int]) -> None:
    """Folders on one file system share its room."""
    disks: dict[int, list[Path]] = {}
    for folder in needs:
        disks.setdefault(existing(folder).stat().st_dev, []).append(folder)
    for folders in disks.values():
        with ledger.check(f"disk for {' and '.join(map(str, folders))}") as facts:
            for place in map(existing, folders):
                if not (place.is_dir() and os.access(place, os.W_OK)):
                    raise BrewlensError(f"{place} is not a folder that you can write to.")
            need = sum(needs[folder] for folder in folders)
            free = shutil.disk_usage(existing(folders[0])).free
            facts.append(f"about {need / 1e9:.1f} GB needed, {free / 1e9:.1f} free")
            if need > free:
                raise BrewlensError(
                    f"Too little room: {facts[0]}. Free some, or point `output` (results) or "
                    "HF_HOME (weights) at a larger disk."
                )


def existing(folder: Path) -> Path:
    """The folder, or the nearest above it that is there already."""
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())
