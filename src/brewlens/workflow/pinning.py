"""`dtype: auto` is decided once per model, so that its jobs agree wherever they run."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from brewlens.core.files import write_text

log = logging.getLogger(__name__)


def pin_file(record: Path) -> Path:
    """Beside the record that rule `download` writes, which clears it."""
    return record.with_suffix(".dtype")


def pinned_dtype(record: Path, preferred: str) -> str:
    """The dtype of the model's first job: `preferred`, if this is that job."""
    pin = pin_file(record)
    if not pin.exists():
        claim = pin.with_name(f".{pin.name}.{os.uname().nodename}.{os.getpid()}")
        write_text(preferred, claim)
        # Of jobs that start together, exactly one can make the link, on NFS too.
        with suppress(FileExistsError):
            pin.hardlink_to(claim)
        claim.unlink()
    pinned = pin.read_text(encoding="utf-8")
    if pinned != preferred:
        log.warning(
            f"dtype auto would be {preferred} here, but this model's earlier jobs used {pinned}, "
            "so this one does too. Set the model's `dtype` to change all of them."
        )
    return pinned
