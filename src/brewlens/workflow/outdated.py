"""Tables, figures and lenses that the config no longer asks for."""

from collections.abc import Collection, Iterable
from pathlib import Path

from brewlens.lenses.lens import Lens
from brewlens.storage import layout
from brewlens.storage.ownership import OwnFiles


def set_aside(own: OwnFiles, wanted: Collection[Path]) -> list[Path]:
    """Move our tables and figures that are not `wanted` out of the way. Says where they are now."""
    shelves = [own.folder / Path(path).parts[0] for path in (layout.TABLE, layout.FIGURE)]
    shown = (path for path in own if any(map(path.is_relative_to, shelves)))
    return _move(own, (path for path in shown if path not in wanted))


def set_aside_lens(own: OwnFiles, lens: Lens) -> None:
    """Move an optional lens's readings out of the way, since an opened study shows any it finds."""
    found = own.folder.glob(lens.path.format(model="*", task="*"))
    _move(own, (path for path in found if path in own))


def _move(own: OwnFiles, paths: Iterable[Path]) -> list[Path]:
    folder = own.folder
    asides = {p: folder / layout.OUTDATED.format(path=p.relative_to(folder)) for p in paths}
    own.require_replaceable(asides.values(), "Move it away.")
    own.add(asides.values())
    for path, aside in asides.items():
        aside.parent.mkdir(parents=True, exist_ok=True)
        path.replace(aside)
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    own.drop_missing(asides)
    return list(asides.values())
