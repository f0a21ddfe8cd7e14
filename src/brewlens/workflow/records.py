"""What a job's outputs were made from, kept in the output folder so that it travels with them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brewlens.core.files import write_text
from brewlens.storage import layout

_END = 256 * 1024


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
        """From the params that `job` in common.smk gives a rule."""
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        inputs, outputs = _paths(files["named_inputs"]), _paths(files["named_outputs"])
        return cls(Path(files["folder"]), code, digest, inputs, outputs)

    def name(self, path: Path) -> str:
        """From the output folder, which may be moved or renamed."""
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
        """A record that is missing or cut short vouches for nothing."""
        try:
            return dict(json.loads(self.record_file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None


def _paths(named: Mapping[str, str | list[str]]) -> tuple[Path, ...]:
    listed = ([paths] if isinstance(paths, str) else paths for paths in named.values())
    return tuple(Path(path) for paths in listed for path in paths)
