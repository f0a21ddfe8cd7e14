"""One sample's lenses, as the page draws them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brewlens.core.arrays import Floats
from brewlens.outcomes.details import Details
from brewlens.report.explorer.trials import Record

#: With more choices, a heat map keeps only the answer and those that lead at some layer.
MOST_ROWS = 20
RESIDUAL = "(other)"


def lens_record(
    probs: Floats, details: Details, choices: Sequence[str], truth: int, open_ended: bool
) -> Record:
    """From [L, classes]: `per_mille` [row][layer], each layer's `top` row, and more by the task.

    The rows are the sample's choices and any residual class, unless `labels` names others.
    """
    # Rounding keeps the page small but makes ties, so the argmax is taken before it.
    top = probs.argmax(axis=1)
    if "rank" in details:
        return _in_vocabulary(details, choices[truth], top == truth)
    found: Record = {}
    rows = np.union1d(top, [truth])
    if open_ended or len(choices) > MOST_ROWS:
        found["labels"] = [choices[row] if row < len(choices) else RESIDUAL for row in rows]
    else:  # What lies past the choices is padding, or the residual class.
        rows = np.union1d(np.arange(len(choices)), np.flatnonzero(probs.any(axis=0)))
    if "first_prob" in details:
        found["first"] = _per_mille(details["first_prob"])
    top = np.searchsorted(rows, top)
    return found | {"per_mille": _per_mille(probs.T[rows]), "top": top.tolist()}


def _in_vocabulary(details: Details, answer: str, right: NDArray[Any]) -> Record:
    """The rows are the whole answer, and each token that leads at a layer where it does not."""
    tokens, probs = details["top_tokens"], np.exp(details["top_log_probs"])
    rivals = list(dict.fromkeys(tokens[~right, 0]))
    rows = [np.exp(details["log_prob"]), *((probs * (tokens == one)).sum(axis=1) for one in rivals)]
    leaders = zip(right, tokens[:, 0], strict=True)
    return {
        "labels": [answer, *rivals],
        "per_mille": _per_mille(np.array(rows)),
        "top": [0 if own else 1 + rivals.index(token) for own, token in leaders],
        "rank": details["rank"].tolist(),
        "log_prob": details["log_prob"].astype(float).round(2).tolist(),
        "tokens": tokens.tolist(),
        "token_per_mille": _per_mille(probs),
    }


def _per_mille(probs: NDArray[Any]) -> Any:
    return np.rint(probs * 1000).astype(int).tolist()
