"""What a lens file holds besides the whole answers' probabilities, where a task needs more."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.core.arrays import Bools, Doubles, Floats, Ints
from brewlens.core.task import Task
from brewlens.storage import parquet
from brewlens.storage.lens_files import read_lens
from brewlens.storage.parquet import File

#: Arrays that start [n, L]. Open answers have OPEN. Other answers of several tokens have
#: `first_prob`, that of the answer's first telling token, and `first_says`, [n, L, choices]: is
#: this choice's token the likeliest?
Details = dict[str, NDArray[Any]]
OPEN = ("rank", "log_prob", "top_tokens", "top_log_probs")


def read_details(path: File, task: Task, samples: pl.DataFrame, probs: Floats) -> Details:
    if task.kind.open:
        return dict(zip(OPEN, read_lens(path, OPEN, samples["id"])[1], strict=True))
    if "first_probs" not in parquet.column_names(path):
        return {}
    _, (first,) = read_lens(path, ["first_probs"], samples["id"])
    first = first[..., : task.n_choices]
    if np.allclose(first, probs[..., : task.n_choices], atol=1e-4, equal_nan=True):
        return {}  # Every choice is one token.
    return {
        "first_prob": first[np.arange(len(first)), :, task.labels_of(samples)],
        "first_says": first == first.max(axis=2, keepdims=True),
    }


def first_token_right(details: Details, labels: Ints) -> Bools:
    """[n, L]: whether the lens's likeliest first token is that of the true answer."""
    if "rank" in details:
        return np.asarray(details["rank"] == 1)
    return np.asarray(details["first_says"][np.arange(len(labels)), :, labels])


def favourite_tokens(details: Details, layers: slice) -> tuple[list[str], Doubles]:
    """Each sample's token with the highest mean probability over `layers`, and that mean.

    A token counts as 0 where it is not among a layer's top tokens.
    """
    tokens, log_probs = (details[name][:, layers] for name in ("top_tokens", "top_log_probs"))
    n, depth, width = tokens.shape
    cells = pl.DataFrame(
        {
            "row": np.arange(n).repeat(depth * width),
            "token": pl.Series(tokens.ravel().tolist(), dtype=pl.String),
            "share": np.exp(log_probs.ravel(), dtype=np.float64) / depth,
        }
    )
    means = cells.group_by("row", "token", maintain_order=True).sum()
    best = means.sort("row", -pl.col("share"), maintain_order=True).filter(
        pl.col("row").is_first_distinct()
    )
    return best["token"].to_list(), best["share"].to_numpy()
