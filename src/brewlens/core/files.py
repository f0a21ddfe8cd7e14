"""Plain files: atomic writes, so that each is complete or absent, text reads and digests."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from brewlens.core.errors import BrewlensError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            # Without this a full network disk or a power cut can leave a short file in place.
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise BrewlensError(
            f"Cannot write {path}: {error}. Check the free space and permissions, then run again."
        ) from error


def write_text(text: str, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> bytes:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


def read_text(path: Path) -> str:
    """A file's text, without a byte-order mark, and with every line end as \\n."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BrewlensError(f"{path} is not UTF-8 ({error}). Save it again as UTF-8.") from error
    except OSError as error:
        raise BrewlensError(f"Cannot read {path}: {error.strerror}.") from error


def content_digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        try:
            digest.update(file_digest(file))
        except OSError as error:
            raise BrewlensError(f"Cannot read {file}: {error.strerror}.") from error
    return digest.hexdigest()[:16]
