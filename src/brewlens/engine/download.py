"""Turn a hub id or a folder into local files at one fixed revision. Imports no torch."""

import hashlib
import json
import os
from fnmatch import fnmatch
from pathlib import Path
from typing import TypedDict

from brewlens.core.errors import BrewlensError
from brewlens.core.files import file_digest, write_text

# Weights, configs and every kind of tokenizer file. Pickles (.bin, .pt) can run code when read.
NEEDED = ["*.safetensors", "*.json", "*.txt", "*.model", "*.tiktoken", "*.jinja"]
# Subfolders and "consolidated" files hold second copies of the weights, for other runtimes.
UNNEEDED = ["*/*", "consolidated*"]


class ModelRecord(TypedDict):
    id: str
    revision: str  # The hub's commit, or a digest of a folder's files.
    path: str


def fetch(
    id: str | Path,
    revision: str | None = None,
    trust_remote_code: bool = False,
    memo: Path | None = None,
) -> ModelRecord:
    """The model's files, from a folder, the hub or, when that is out of reach, the hub's cache."""
    folder = Path(id).expanduser()
    if folder.is_dir():
        if revision is not None:
            raise BrewlensError(f"{id} is a folder, so it has no revision '{revision}'. Remove it.")
        pinned = folder_digest(folder, memo)
    else:
        folder = _snapshot(str(id), revision, NEEDED + ["*.py"] * trust_remote_code)
        pinned = folder.name
    if not (folder / "config.json").is_file():
        raise BrewlensError(f"{id} has no config.json, so it is not a transformers model.")
    if not any(folder.glob("*.safetensors")):
        raise BrewlensError(
            f"{id} has no .safetensors weights, and brewlens reads no pickles (.bin, .pt), which "
            "can run code. Name a revision that has them, or convert the model with "
            "transformers' save_pretrained and give that folder."
        )
    return {"id": str(id), "revision": pinned, "path": str(folder)}


def folder_digest(folder: Path, memo: Path | None = None) -> str:
    """Hash the names and contents of a model's files.

    With a `memo` folder, a file is read again only after the file system reports a change to it.
    """
    files = {
        path.name: _remembered_digest(path, memo)
        for path in sorted(folder.iterdir())
        if path.is_file() and any(fnmatch(path.name, pattern) for pattern in [*NEEDED, "*.py"])
    }
    return "sha256:" + hashlib.sha256(json.dumps(files).encode()).hexdigest()[:40]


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


def _snapshot(id: str, revision: str | None, patterns: list[str]) -> Path:
    # Imported here because the Snakefile needs folder_digest, and must start quickly.
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(
                id, revision=revision, allow_patterns=patterns, ignore_patterns=UNNEEDED
            )
        )
    except errors.HFValidationError as error:
        raise BrewlensError(f"'{id}' is neither a folder nor a hub id (owner/name).") from error
    except errors.GatedRepoError as error:
        raise BrewlensError(
            f"{id} is gated. Ask for access at https://huggingface.co/{id}, then run "
            "`hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise BrewlensError(f"{id} has no branch, tag or commit '{revision}'.") from error
    except errors.RepositoryNotFoundError as error:
        raise BrewlensError(
            f"'{id}' is neither a folder nor a model on the hub. Check the spelling; for a "
            "private model, run `hf auth login` or set HF_TOKEN."
        ) from error
    except OSError as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise BrewlensError(
            f"Cannot download {id} at revision '{revision or 'main'}', and the cache has no whole "
            f"copy. Check the id, the network and the free space. The cause: {cause}"
        ) from error
