"""Keeping a model's stored passes when brewlens's code has changed and its prompts have not.

New code makes the examples again, as other bytes. So `remember` notes what the old ones said, and
`keep_passes` then brings up to date the record of each pass whose inputs still say the same.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from brewlens.core.chats import MESSAGES
from brewlens.core.files import write_text
from brewlens.core.task import ALIASES, Task
from brewlens.storage import layout, parquet
from brewlens.storage.records import fingerprint, read_records

#: The columns of the examples and of the folds that a pass reads.
_READ = {
    *("id", "prompt", "question", "answer", "residual", "split", "choices", "fold"),
    *(ALIASES, *MESSAGES.values()),
}


def remember(folder: Path, sources: Iterable[Path]) -> None:
    """Note what each of these files says, by its fingerprint. The note outlasts a failed run."""
    found = {fingerprint(path): _content(path) for path in sources if path.is_file()}
    write_text(json.dumps(_remembered(folder) | found), folder / layout.BEFORE_UPGRADE)


def keep_passes(folder: Path, codes: Mapping[str, str]) -> dict[str, bool]:
    """Whether each stored pass is kept. `codes` is today's code hash, by the path that it makes.

    Settings stay as they were recorded, so a pass still reruns if the config has changed.
    """
    before, kept = _remembered(folder), {}

    def says_the_same(name: str, recorded: str) -> bool:
        path = folder / name
        if not path.is_file():  # Hidden states may have been deleted for the space.
            return True
        return fingerprint(path) == recorded or (
            recorded in before and before[recorded] == _content(path)
        )

    for file, record in sorted(read_records(folder).items()):
        for pattern, code in codes.items():
            for name in record["outputs"]:
                if fnmatch(name, pattern.format(model="*", task="*")):
                    inputs = record["inputs"]
                    kept[name] = all(says_the_same(*each) for each in inputs.items())
                    if kept[name]:
                        inputs |= {
                            n: fingerprint(folder / n) for n in inputs if inputs[n] in before
                        }
                        write_text(json.dumps(record | {"code": code}, indent=1) + "\n", file)
    return kept


def _remembered(folder: Path) -> dict[str, str]:
    file = folder / layout.BEFORE_UPGRADE
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _content(path: Path) -> str:
    """A digest of what a pass takes from a model's record, from examples or from folds."""
    if path.suffix == ".json":
        said: dict[str, Any] = json.loads(path.read_bytes())
    else:
        columns = sorted(_READ.intersection(parquet.column_names(path)))
        said = {**parquet.read(path, columns).to_dict(as_series=False)}
        if stored := parquet.provenance(path).get("task"):
            said["task"] = asdict(replace(Task.from_stored(stored), title=""))
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()[:16]
