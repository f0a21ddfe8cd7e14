"""The effect of each block's output at each token, from the change on."""

import numpy as np
import polars as pl

from brewlens.causal.handover.shifts import KEYS, encoded
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.patching.pairs import token_texts
from brewlens.engine.patching.run import patch_pairs

SCHEMA = pl.Schema(
    KEYS
    | {"token": pl.String()}
    | dict.fromkeys(("after_change", "before_end", "layer"), pl.Int64())
    | {"effect": pl.Float64()}
)


def token_map(
    model: Model, task: Task, pairs: pl.DataFrame, max_pairs: int | None, max_tokens: int | None
) -> pl.DataFrame:
    """A row per pair, token and layer, for the first pairs that line up and change late enough.

    A pair's cost grows with the square of the tokens from its change to its end.
    """
    fitting = [
        (keys, pair)
        for keys, pair in zip(pairs.select(*KEYS).rows(), encoded(model, task, pairs), strict=True)
        if pair.aligned and len(pair.prompt) - pair.first_difference <= (max_tokens or np.inf)
    ][:max_pairs]
    if not fitting:
        return SCHEMA.to_frame()
    (patched,) = patch_pairs(model, [pair for _, pair in fitting], Experiment("block", "each"))
    rows: list[tuple[object, ...]] = []
    for (keys, pair), effects in zip(fitting, patched.effect[:, :, 0], strict=True):
        start, last = pair.first_difference, len(pair.prompt) - 1
        for at, token in enumerate(token_texts(model, pair.prompt[start:]), start):
            place = *keys, token, at - start, last - at
            rows += ((*place, *by_layer) for by_layer in enumerate(effects[:, at].tolist()))
    return pl.DataFrame(rows, SCHEMA, orient="row")
