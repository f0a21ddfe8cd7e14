"""Tables, figures and lenses that the config no longer asks for."""

from collections.abc import Collection
from pathlib import Path

from brewlens.storage import layout

_SUFFIXES = {".csv", ".html", ".parquet", ".pdf", ".png"}


def set_aside(folder: Path, wanted: Collection[Path], names: Collection[str]) -> list[Path]:
    """Move those with one of the workflow's `names` out of the way. A user's own files stay."""
    moved = []
    for shelf in (folder / Path(path).parts[0] for path in (layout.TABLE, layout.FIGURE)):
        for path in sorted(shelf.rglob("*")):
            if path.stem in names and path.suffix in _SUFFIXES and path not in wanted:
                moved.append(_move(folder, path))
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()
    return moved


def set_aside_tuned_lenses(folder: Path) -> None:
    """Tables and figures show any that they find. The translators stay, since they took long."""
    for path in sorted(folder.glob(layout.TUNED_LENS.format(model="*", task="*"))):
        _move(folder, path)


def _move(folder: Path, path: Path) -> Path:
    aside = folder / layout.OUTDATED.format(path=path.relative_to(folder))
    aside.parent.mkdir(parents=True, exist_ok=True)
    return path.replace(aside)
