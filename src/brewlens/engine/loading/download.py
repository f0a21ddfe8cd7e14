"""Turn a hub id or a folder into local files at one fixed revision. Imports no torch."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from brewlens.core.errors import BrewlensError
from brewlens.engine.loading import hub
from brewlens.engine.loading.checkpoint_files import (
    ADAPTER_CONFIG,
    PICKLES,
    SAFETENSORS,
    SMALL,
    absent_shards,
    folder_digest,
    has_tokenizer,
    matching,
    named_base,
    names_in,
    weight_files,
)


class ModelRecord(TypedDict):
    id: str
    revision: str  # The hub's commit, or a digest of a folder's files.
    path: str
    #: What a job must find there.
    files: NotRequired[list[str]]
    #: The base of an adapter that is stored apart from it.
    base: NotRequired["ModelRecord"]
    #: A tokenizer that was named in place of the model's own.
    tokenizer: NotRequired["ModelRecord"]


class Size(NamedTuple):
    """The size of a model's files, in bytes."""

    total: int
    #: Still to download.
    missing: int


def file_options(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a model in the config that say which files it is."""
    keys = ("id", "revision", "trust_remote_code", "allow_pickle", "tokenizer")
    return {key: entry[key] for key in keys}


def fetch(
    id: str | Path,
    revision: str | None = None,
    trust_remote_code: bool = False,
    memo: Path | None = None,
    allow_pickle: bool = False,
    tokenizer: str | Path | None = None,
    weights: bool = True,
) -> ModelRecord:
    """The model's files, from a folder, the hub or, when that is out of reach, the hub's cache.

    Without `weights`, only configs and tokenizers are fetched, and a folder's digest covers those.
    """
    small = SMALL + ["*.py"] * trust_remote_code
    # The tokenizer first, so that a misspelt one is found before a long download.
    words = fetch_tokenizer(tokenizer, trust_remote_code, memo) if tokenizer else None
    record = _model(str(id), revision, small, memo, allow_pickle, weights)
    if base := named_base(Path(record["path"])):
        try:
            record["base"] = _model(*base, small, memo, allow_pickle, weights)
        except BrewlensError as error:
            raise BrewlensError(
                f"{id} is an adapter, and the `base_model_name_or_path` of its {ADAPTER_CONFIG} "
                f"cannot be had. {error}"
            ) from error
        if ADAPTER_CONFIG in record["base"]["files"]:
            raise BrewlensError(
                f"The base of the adapter {id}, {base[0]}, has an adapter too. Merge that one "
                "into its weights (peft's merge_and_unload), and name the result as the base."
            )
    if words:
        record["tokenizer"] = words
    return record


def fetch_tokenizer(
    id: str | Path, trust_remote_code: bool, memo: Path | None = None
) -> ModelRecord:
    record = _pinned(str(id), None, SMALL + ["*.py"] * trust_remote_code, memo, weights=False)
    if not has_tokenizer(Path(record["path"])):
        raise BrewlensError(f"{id} holds no tokenizer. Name a hub id or a folder that does.")
    return record


def access(allow_pickle: bool = False, **options: Any) -> Size:
    """Check that `fetch` can have these files, and say how large they are. Fetches no weights."""
    total = missing = 0
    record = fetch(**options, weights=False)
    for part in parts(record):
        folder = Path(part["path"])
        here = sizes = {name: (folder / name).stat().st_size for name in names_in(folder)}
        needed = list(part["files"])
        if part is not record.get("tokenizer"):
            if not Path(part["id"]).expanduser().is_dir() and not _whole(folder, allow_pickle):
                sizes = hub.file_sizes(part["id"], part["revision"]) | here
            needed += _weights(part["id"], folder, list(sizes), allow_pickle)
        total += sum(sizes[name] for name in needed)
        missing += sum(sizes[name] for name in needed if name not in here)
    return Size(total, missing)


def parts(record: ModelRecord) -> Iterator[ModelRecord]:
    yield from filter(None, (record, record.get("base"), record.get("tokenizer")))


def local_parts(record: ModelRecord) -> list[ModelRecord]:
    """The parts that lie in a folder of the user's. A revision on the hub cannot change."""
    return [part for part in parts(record) if part["revision"].startswith("sha256:")]


def require_unchanged(record: ModelRecord, memo: Path) -> None:
    """Refuse a folder whose files are no longer those of the record, as after a trainer's save."""
    require_files(record)
    for part in local_parts(record):
        weights = part is not record.get("tokenizer")
        if folder_digest(Path(part["path"]), memo, weights) != part["revision"]:
            raise BrewlensError(
                f"The files of {part['id']} changed while they were in use. Run this again, on a "
                "copy if something still writes to that folder."
            )


def require_files(record: ModelRecord) -> None:
    """Refuse missing files: a cluster may purge the cache, or hide it from its nodes."""
    for part in parts(record):
        folder = Path(part["path"])
        names = part.get("files", ["config.json"])
        if gone := [name for name in names if not (folder / name).is_file()]:
            # Not a rerun of the download, which would redo the model's finished jobs too.
            command = ["hf", "download", part["id"], *gone, "--revision", part["revision"]]
            fix = (
                "deleted or moved: put them back"
                if part in local_parts(record)
                else f"purged from the cache: with the hub in reach, run `{shlex.join(command)}`"
            )
            raise BrewlensError(
                f"Files of {part['id']} that were in {folder} at the download are missing now, "
                f"such as {gone[0]}. Either they were {fix}. Or this node cannot see that folder: "
                "keep the model, or the cache (HF_HOME), on a file system that all nodes share."
            )


def _model(
    id: str,
    revision: str | None,
    small: list[str],
    memo: Path | None,
    allow_pickle: bool,
    weights: bool,
) -> ModelRecord:
    record = _pinned(id, revision, small, memo, weights)
    folder = Path(record["path"])
    if not {"config.json", ADAPTER_CONFIG} & set(record["files"]):
        raise BrewlensError(f"{id} has no config.json, so it is not a transformers model.")
    if weights:
        if allow_pickle and not Path(id).expanduser().is_dir() and not _whole(folder, True):
            hub.snapshot(id, record["revision"], PICKLES)
        record["files"] += _weights(id, folder, names_in(folder), allow_pickle)
    return record


def _pinned(
    id: str, revision: str | None, small: list[str], memo: Path | None, weights: bool
) -> ModelRecord:
    folder = Path(id).expanduser()
    if folder.is_dir():
        if revision is not None:
            raise BrewlensError(f"{id} is a folder, so it has no revision '{revision}'. Remove it.")
        pinned = folder_digest(folder, memo, weights)
    else:
        folder = hub.snapshot(id, revision, small + SAFETENSORS * weights)
        pinned = folder.name
    files = matching(names_in(folder), small)
    return {"id": id, "revision": pinned, "path": str(folder), "files": files}


def _whole(folder: Path, allow_pickle: bool) -> bool:
    names = names_in(folder)
    found = weight_files(names, ADAPTER_CONFIG in names)
    readable = bool(found) and (allow_pickle or not matching(found, PICKLES))
    return readable and (ADAPTER_CONFIG in names or not absent_shards(folder, found))


def _weights(id: str, folder: Path, names: list[str], allow_pickle: bool) -> list[str]:
    """The weight files among `names` that will be read."""
    own, adapter = weight_files(names, False), weight_files(names, True)
    if adapter and ADAPTER_CONFIG not in names:
        raise BrewlensError(
            f"{id} holds an adapter, {adapter[0]}, without its {ADAPTER_CONFIG}, so it would be "
            "left out. Add that file, or move the adapter away."
        )
    if not (adapter if ADAPTER_CONFIG in names else own) or (
        matching(own + adapter, PICKLES) and not allow_pickle
    ):
        fix = (
            "Nor has it .bin weights. Name a revision or a folder that has its weights."
            if allow_pickle
            else "brewlens reads no pickles (.bin), which can run code, unless you trust them and "
            "set `allow_pickle`. Or name a revision that has safetensors."
        )
        kind = "adapter's " * (ADAPTER_CONFIG in names and not matching(adapter, SAFETENSORS))
        raise BrewlensError(f"{id} does not have its {kind}weights as .safetensors. {fix}")
    if own and (absent := absent_shards(folder, own)):
        raise BrewlensError(
            f"{id} lacks {absent[0]}, a part of its weights. Copy or fetch it again."
        )
    return own + adapter
