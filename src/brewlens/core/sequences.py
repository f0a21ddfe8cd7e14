"""What texts, or lists of tokens, have in common."""

from collections.abc import Sequence


def shared_length(sequences: Sequence[Sequence[object]]) -> int:
    """How many items they all begin with."""
    columns = zip(*sequences, strict=False)
    differing = (n for n, column in enumerate(columns) if len(set(column)) > 1)
    return next(differing, min(map(len, sequences)))
