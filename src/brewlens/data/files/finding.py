"""Which files a user's data set is made from. Light enough for the Snakefile."""

import re
from collections.abc import Iterable
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.core.files import content_digest

_TEXT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
SUFFIXES = (*_TEXT_SUFFIXES, ".parquet", ".arrow", ".xlsx")
#: What a `split` cell, a subfolder or a word in a file's name may be -> the split.
SPLITS = {"train": "train", "training": "train"} | dict.fromkeys(
    ("eval", "evaluation", "test", "validation", "valid", "val", "dev"), "eval"
)
MAX_BYTES = 100_000_000

_FORMATS = f"{', '.join(SUFFIXES)} (text formats also with .gz)"
_SPLIT_WORD = re.compile(rf"(?:^|[-_. ])({'|'.join(SPLITS)})(?=$|[-_. ])", re.IGNORECASE)
_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?$")
# Hidden files, Excel's locks, and what the datasets library keeps beside its rows.
_BOOKKEEPING = re.compile(r"\..*|~\$.*|dataset_(dict|infos?)\.json|cache-[0-9a-f_]+.*\.arrow")


def file_format(file: Path) -> str | None:
    name = file.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    return suffix if suffix in (_TEXT_SUFFIXES if name.endswith(".gz") else SUFFIXES) else None


def bare_name(file: Path) -> str:
    """The file's name without the suffix of its format, and without any .gz."""
    return Path(file.stem).stem if file.suffix.lower() == ".gz" else file.stem


def named_splits(names: Iterable[str]) -> dict[str, tuple[str, str | None]]:
    """Each name -> the rest of it, and the split that it gives. That takes both splits.

    >>> named_splits(["sums_train", "sums_test"])
    {'sums_train': ('sums', 'train'), 'sums_test': ('sums', 'eval')}
    >>> named_splits(["unit_test"])
    {'unit_test': ('unit_test', None)}
    """
    plain: dict[str, tuple[str, str | None]] = {
        name: (_SHARD.sub("", name), None) for name in names
    }
    marked = dict(plain)
    for name, (whole, _) in plain.items():
        if words := list(_SPLIT_WORD.finditer(whole)):
            rest = whole[: words[-1].start()] + whole[words[-1].end() :]
            marked[name] = rest.strip("-_. "), SPLITS[words[-1][1].lower()]
    return marked if {"train", "eval"} <= {split for _, split in marked.values()} else plain


def data_digest(given: str, task: str | None) -> list[str]:
    """What tells two states of a data set apart. The names count, since they give the split."""
    path = Path(given).expanduser()
    files = data_files(path, task)
    return [content_digest(files), *(file.relative_to(path).as_posix() for file in files)]


def data_files(path: Path, task: str | None = None) -> dict[Path, tuple[str, str | None]]:
    """Each file to read -> its task's name, and the split that its subfolder or name gives it."""
    files: dict[Path, tuple[str, str | None]]
    if path.is_dir():
        files = _folder_files(path)
    elif not path.is_file():
        raise BrewlensError(f"{path} does not exist. Paths start from the working directory.")
    elif not file_format(path):
        raise BrewlensError(f"{path}: the name must end in one of {_FORMATS}.")
    else:
        files = {path: (bare_name(path), None)}
    if task is not None:
        names = sorted({name or bare_name(file) for file, (name, _) in files.items()})
        chosen = {file: found for file, found in files.items() if found[0] == task}
        files = chosen or {file: (task, None) for file in files if bare_name(file) == task}
        if not files:
            raise BrewlensError(
                f"{path} has no file for task '{task}', only for {', '.join(names)}."
            )
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise BrewlensError(
            f"{path} has {size / 1e6:,.0f} MB and the limit is {MAX_BYTES / 1e6:,.0f} MB. "
            "Take a part of it."
        )
    return files


def skipped_files(folder: Path) -> list[str]:
    """What a folder holds besides its data, whichever task is taken from it."""
    splits = _split_folders(folder)
    entries = [entry for parent in (folder, *splits) for entry in _entries(parent)]
    read = {*splits, *_candidates(folder)}
    return [entry.relative_to(folder).as_posix() for entry in entries if entry not in read]


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise BrewlensError(f"Cannot read {folder}: {error.strerror}.") from error
    state = folder / "state.json" if folder / "dataset_info.json" in entries else None
    return [entry for entry in entries if entry != state and not _BOOKKEEPING.fullmatch(entry.name)]


def _split_folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.name.lower() in SPLITS and entry.is_dir()]


def _candidates(folder: Path) -> list[Path]:
    entries = (entry for part in _split_folders(folder) or [folder] for entry in _entries(part))
    return [entry for entry in entries if file_format(entry) and entry.is_file()]


def _folder_files(folder: Path) -> dict[Path, tuple[str, str | None]]:
    if not (files := _candidates(folder)):
        others = ", ".join(skipped_files(folder)[:10]) or "nothing"
        raise BrewlensError(f"{folder} holds no {_FORMATS} file. It has {others}.")
    names = named_splits(map(bare_name, files))
    return {
        file: (names[bare_name(file)][0], SPLITS[file.parent.name.lower()])
        if file.parent != folder
        else names[bare_name(file)]
        for file in files
    }
