"""Which files in a results folder brewlens made. Only those may be replaced, moved or deleted."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text, write_text
from brewlens.core.installation import CAPTIONS, rule_names
from brewlens.storage import layout, parquet
from brewlens.storage.records import read_records

_PAGES = (
    *(layout.SUMMARY_TEXT, layout.SUMMARY_PAGE, layout.EXPLORER),
    *(layout.REPORT, layout.VIEWER, layout.CONFIG),
)
#: How many of the files that are in the way a refusal names.
_NAMED = 5


class OwnFiles:
    """The list of the files that brewlens made in a folder, which is kept in that folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._list = folder, folder / layout.OWN_FILES
        if self._list.is_file():
            self._names = set(read_text(self._list).splitlines())
        else:
            self._names = set(map(self._name, _of_earlier_releases(folder)))

    def __contains__(self, path: Path) -> bool:
        """Whether the file is on the list, or is a Parquet file that says that it is ours."""
        return self._name(path) in self._names or parquet.is_ours(path)

    def __iter__(self) -> Iterator[Path]:
        """The files on the list that exist. Any that lie outside the folder are left out."""
        paths = (self.folder / name for name in sorted(self._names))
        return (path for path in paths if path.is_file() and self._name(path)[:3] != "../")

    def require_replaceable(self, paths: Iterable[Path], advice: str) -> None:
        """Refuse if any of `paths` holds something that brewlens did not make."""
        if foreign := sorted({p for p in paths if os.path.lexists(p) and p not in self}):
            named = ", ".join(map(str, foreign[:_NAMED]))
            more = f" and {len(foreign) - _NAMED} more" if len(foreign) > _NAMED else ""
            raise BrewlensError(
                f"This would replace {named}{more}, which brewlens has no record of making. "
                f"Nothing was changed. {advice}"
            )

    def add(self, paths: Iterable[Path]) -> None:
        self._names |= set(map(self._name, paths))
        self._write()

    def drop_missing(self, paths: Iterable[Path]) -> None:
        """Take missing `paths` off the list, since the user may put a file there."""
        self._names -= {self._name(path) for path in paths if not path.exists()}
        self._write()

    def _write(self) -> None:
        write_text("".join(f"{name}\n" for name in sorted(self._names)), self._list)

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)


def _of_earlier_releases(folder: Path) -> Iterator[Path]:
    """Our files in a folder that has no list, as its records and Parquet files tell them."""
    for file, record in read_records(folder).items():
        yield from (file, *(folder / name for name in record["outputs"]))

    def found(*patterns: str, **names: str) -> Iterator[Path]:
        for pattern in patterns:
            yield from folder.glob(pattern.format_map(defaultdict(lambda: "*", names)))

    has_examples = any(map(parquet.is_ours, found(layout.EXAMPLES)))
    if not (has_examples or any(found(layout.LOG, job="download/*"))):
        return
    for rule in rule_names():
        for job in (rule, f"{rule}/**/*"):
            yield from found(layout.LOG, layout.TIMING, job=job)
    for file in found(layout.DOWNLOADED):
        if (folder / layout.LOG.format(job=f"download/{file.stem}")).is_file():
            yield file
    places = [*vars(layout).values(), *layout.HANDOVER_FILES.values()]
    stored = {place for place in places if str(place).endswith(".parquet")} - {layout.TABLE}
    yield from filter(parquet.is_ours, found(*stored))
    yield from found(layout.CRUXEVAL_DATA, layout.TUNED_TRANSLATORS)
    delivered = {caption.stem for caption in CAPTIONS.glob("*.rst")}
    for parent in ("", layout.OUTDATED.format(path="")):
        shown = found(f"{parent}tables/*", f"{parent}figures/*", f"{parent}figures/*/*")
        yield from (p for p in shown if p.stem in delivered and p.suffix in layout.DELIVERED_AS)
    if parquet.is_ours(folder / layout.OUTCOMES):
        yield from found(*_PAGES)
