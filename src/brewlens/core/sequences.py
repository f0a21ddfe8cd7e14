"""What texts, or lists of tokens, have in common."""

from collections.abc import Sequence


def shared_length(sequences: Sequence[Sequence[object]]) -> int:
    """The length of the beginning that all the sequences share."""
    columns = zip(*sequences, strict=False)
    differing = (n for n, column in enumerate(columns) if len(set(column)) > 1)
    return next(differing, min(map(len, sequences)))
