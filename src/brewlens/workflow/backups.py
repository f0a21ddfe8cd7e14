"""Second names for outputs that Snakemake would delete though they are good.

It deletes all outputs of a shared allocation when one job in it fails, and a job's earlier outputs
before it tries to make new ones. Whether what comes back is current is for its record to say.
"""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from brewlens.storage.records import Recipe, fingerprint

log = logging.getLogger(__name__)


def keep(outputs: Iterable[Path]) -> None:
    for path in filter(Path.is_file, outputs):
        _backup(path).unlink(missing_ok=True)
        try:
            _backup(path).hardlink_to(path)
        except OSError as error:
            log.warning("After a failure, %s will have to be made again: %s.", path, error)


def reuse(recipe: Recipe, inputs: Mapping[str, str]) -> bool:
    """Put back what an earlier attempt made from the same recipe and inputs, if all is there."""
    backed_up = [path for path in recipe.outputs if _backup(path).is_file()]
    outputs = {recipe.name(path): fingerprint(_backup(path)) for path in backed_up}
    if len(backed_up) < len(recipe.outputs) or recipe.read_record() != recipe.record(
        inputs, outputs
    ):
        return False
    for path in backed_up:
        path.unlink(missing_ok=True)
        path.hardlink_to(_backup(path))
    return True


def settle(outputs: Iterable[Path]) -> None:
    """When a run ends, each backup takes the place of a deleted output, or goes."""
    for path in outputs:
        if path.exists():
            _backup(path).unlink(missing_ok=True)
        elif _backup(path).exists():
            _backup(path).rename(path)


def _backup(path: Path) -> Path:
    return path.with_name(f".{path.name}.spare")
