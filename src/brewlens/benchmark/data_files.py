"""Which files a user's data set is made from. Light enough for the Snakefile."""

from pathlib import Path

from brewlens.core.errors import BrewlensError

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
#: What a `split` cell or a subfolder may be called -> the split.
SPLITS = {"train": "train", "training": "train"} | dict.fromkeys(
    ("eval", "evaluation", "test", "validation", "valid", "val", "dev"), "eval"
)
MAX_BYTES = 100_000_000


def data_files(path: Path, task: str | None = None) -> dict[Path, str | None]:
    """Each file to read -> the split that its subfolder gives it. `task` picks files by name."""
    if path.is_dir():
        parts = {part: SPLITS.get(part.name.lower()) for part in sorted(path.iterdir())}
        folders = {part: split for part, split in parts.items() if split and part.is_dir()}
        files = {
            file: folders.get(folder)
            for folder in folders or [path]
            for file in sorted(folder.iterdir())
            if file.suffix.lower() in SUFFIXES and file.is_file() and not file.name.startswith(".")
        }
        if not files:
            raise BrewlensError(f"{path} holds no {', '.join(SUFFIXES)} file.")
    elif not path.is_file():
        raise BrewlensError(f"{path} does not exist. Paths start from the working directory.")
    elif path.suffix.lower() not in SUFFIXES:
        raise BrewlensError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
    else:
        files = {path: None}
    names = sorted({file.stem for file in files})
    if task is not None and task not in names:
        raise BrewlensError(f"{path} has no file for task '{task}', only for {', '.join(names)}.")
    files = {file: split for file, split in files.items() if task in (None, file.stem)}
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise BrewlensError(
            f"{path} has {size / 1e6:,.0f} MB and the limit is {MAX_BYTES / 1e6:,.0f} MB. "
            "Take a part of it."
        )
    return files
