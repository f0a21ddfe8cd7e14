"""What a job's outputs were made from, kept in the output folder so that it travels with them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from brewlens.core.files import write_text
from brewlens.storage import layout

_END = 256 * 1024
_PARTS = {"code", "settings", "inputs", "outputs"}


def fingerprint(path: Path) -> str:
    """A digest of a file's size and both its ends, so that gigabytes of states cost no time.

    A Parquet file ends with its provenance, which has the digests of all that went into it.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_END)
        file.seek(max(len(head), size - _END))
        return hashlib.sha256(b"%d %b%b" % (size, head, file.read())).hexdigest()[:16]


@dataclass(frozen=True)
class Recipe:
    """A job as the workflow describes it today."""

    folder: Path
    code: str
    settings: str
    inputs: tuple[Path, ...]
    outputs: tuple[Path, ...]

    @classmethod
    def of(cls, code: str, settings: Mapping[str, Any], files: Mapping[str, Any]) -> "Recipe":
        """Read a recipe from the params that `job` in common.smk gives a rule."""
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        inputs, outputs = _paths(files["named_inputs"]), _paths(files["named_outputs"])
        return cls(Path(files["folder"]), code, digest, inputs, outputs)

    def name(self, path: Path) -> str:
        """The path from the output folder, since that folder may be moved or renamed."""
        return os.path.relpath(path, self.folder)

    def fingerprints(self, paths: Iterable[Path]) -> dict[str, str]:
        return {self.name(path): fingerprint(path) for path in paths if path.is_file()}

    @property
    def record_file(self) -> Path:
        return self.folder / layout.RECORD.format(output=self.name(min(self.outputs)))

    def record(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> dict[str, Any]:
        return {"code": self.code, "settings": self.settings, "inputs": inputs, "outputs": outputs}

    def write_record(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        write_text(json.dumps(self.record(inputs, outputs), indent=1) + "\n", self.record_file)

    def read_record(self) -> dict[str, Any] | None:
        return _read(self.record_file)


def read_records(folder: Path) -> dict[Path, dict[str, Any]]:
    """Every job's record in a results folder, by its file."""
    files = folder.glob(layout.RECORD.format(output="**/*"))
    return {file: record for file in files if (record := _read(file))}


def left_behind(folder: Path) -> set[str]:
    """The results that were made from files that a later run has replaced, and all that follow.

    A run that is asked for only some results, or is stopped, leaves the others as they were.
    """

    @cache
    def replaced(name: str, recorded: str) -> bool:
        return (folder / name).is_file() and fingerprint(folder / name) != recorded

    # A saved study writes its tables again, and no record describes the new files.
    records = [
        record
        for record in read_records(folder).values()
        if not any(replaced(*output) for output in record["outputs"].items())
    ]
    found: set[str] = set()
    while True:
        before = len(found)
        for record in records:
            if any(
                name in found or (not name.startswith("tables/") and replaced(name, recorded))
                for name, recorded in record["inputs"].items()
            ):
                found.update(record["outputs"])
        if len(found) == before:
            return {name for name in found if (folder / name).is_file()}


def _read(file: Path) -> dict[str, Any] | None:
    """The record in a file, or None if the file is missing, cut short or other JSON."""
    try:
        record = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and set(record) == _PARTS else None


def _paths(named: Mapping[str, str | list[str]]) -> tuple[Path, ...]:
    listed = ([paths] if isinstance(paths, str) else paths for paths in named.values())
    return tuple(Path(path) for paths in listed for path in paths)
