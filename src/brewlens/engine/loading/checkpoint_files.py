"""Which files of a folder make up a model, and their digest. Imports no torch."""

import hashlib
import json
import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.core.files import file_digest, read_text, write_text

#: Configs and every kind of tokenizer file.
SMALL = ["*.json", "*.txt", "*.model", "*.tiktoken", "*.jinja"]
SAFETENSORS = ["*.safetensors"]
#: Not training_args.bin and the like, which no loader of weights reads.
PICKLES = ["pytorch_model*.bin", "adapter_model.bin"]
ADAPTER_CONFIG = "adapter_config.json"
_VOCABULARIES = ["tokenizer.json", "tekken.json", "vocab.*", "*.model", "*.tiktoken"]


def matching(names: Iterable[str], patterns: list[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatch(name, pattern) for pattern in patterns))


def names_in(folder: Path) -> list[str]:
    """A folder's files, without links that lead nowhere, which is what a purged cache leaves."""
    return sorted(path.name for path in folder.iterdir() if path.is_file())


def has_tokenizer(folder: Path) -> bool:
    return bool(matching(names_in(folder), _VOCABULARIES))


def weight_files(names: Iterable[str], adapter: bool) -> list[str]:
    """The weights of the adapter, or of the model: safetensors if there are any, else pickles."""
    own = [
        name
        for name in names
        if name.startswith("adapter_model") == adapter and not name.startswith("consolidated")
    ]
    return matching(own, SAFETENSORS) or matching(own, PICKLES)


def absent_shards(folder: Path, weights: list[str]) -> list[str]:
    """Files that the index of these weights names, and that are not among them."""
    unsharded = "pytorch_model.bin" if matching(weights, PICKLES) else "model.safetensors"
    index = folder / f"{unsharded}.index.json"
    if not index.is_file() or unsharded in weights:
        return []
    return sorted(set(read_json(index).get("weight_map", {}).values()) - set(weights))


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (json.JSONDecodeError, TypeError) as error:
        raise BrewlensError(
            f"{path} is not valid JSON ({error}). Save or copy it again."
        ) from error


def named_base(folder: Path) -> tuple[str, str | None] | None:
    """The id and revision of the base, if the folder holds an adapter and not its base too."""
    names = names_in(folder)
    if ADAPTER_CONFIG not in names or ("config.json" in names and weight_files(names, False)):
        return None
    config = read_json(folder / ADAPTER_CONFIG)
    if not (base := config.get("base_model_name_or_path")):
        raise BrewlensError(
            f"{folder / ADAPTER_CONFIG} names no base model. Set its `base_model_name_or_path` "
            "to a hub id or a folder."
        )
    return str(base), config.get("revision")


def folder_digest(folder: Path, memo: Path | None = None, weights: bool = True) -> str:
    """Hash the names and contents of a model's files.

    With a `memo` folder, a file is read again only after the file system reports a change to it.
    """
    names = names_in(folder)
    chosen = matching(names, [*SMALL, "*.py"])
    if weights:
        chosen += matching(names, SAFETENSORS) + weight_files(names, False)
        chosen += weight_files(names, True)
    files = {name: _remembered_digest(folder / name, memo) for name in sorted(set(chosen))}
    return "sha256:" + hashlib.sha256(json.dumps(files).encode()).hexdigest()[:40]


def local_digests(id: str, tokenizer: str | None, memo: Path) -> list[str]:
    """Digests of the folders that a model is read from: its own, its base's and its tokenizer's."""
    folder, digests = Path(id).expanduser(), []
    if folder.is_dir():
        digests.append(folder_digest(folder, memo))
        if (base := named_base(folder)) and Path(base[0]).expanduser().is_dir():
            digests.append(folder_digest(Path(base[0]).expanduser(), memo))
    if tokenizer and Path(tokenizer).expanduser().is_dir():
        digests.append(folder_digest(Path(tokenizer).expanduser(), memo, weights=False))
    return digests


def _remembered_digest(path: Path, memo: Path | None) -> str:
    if memo is None:
        return file_digest(path).hex()
    status = path.stat()
    # Unlike the modification time, ctime cannot be set back by `cp -p` or rsync.
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} "
    note = memo / hashlib.sha256(state.encode() + os.fsencode(path.resolve())).hexdigest()
    if not note.exists():
        write_text(file_digest(path).hex(), note)
    return note.read_text(encoding="utf-8")
