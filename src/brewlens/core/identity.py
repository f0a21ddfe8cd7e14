"""Tell whether two provenance records are of one model, so that a lens is used on no other."""

from collections.abc import Mapping
from typing import Any

Record = Mapping[str, Any]


def same_model(first: Record, second: Record) -> bool:
    # An object in memory has no revision in common with the files that it was loaded from.
    same_weights = "weights" in first and first["weights"] == second.get("weights")
    return same_weights or _revisions(first) == _revisions(second)


def described(record: Record) -> str:
    return f"{record.get('id')} at {_revisions(record)}"


def _revisions(record: Record) -> str:
    base = f" on a base at {record['base']['revision']}" if "base" in record else ""
    return f"{record.get('revision')}{base}"
