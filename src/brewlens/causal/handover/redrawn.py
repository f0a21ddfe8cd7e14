"""A sample's hand-over with a second counterfactual twin, and what FPCL and FJC need of both."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from brewlens.causal.handover.shifts import KEYS, sweep
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.text.task_texts import prompts_of
from brewlens.storage.lens_files import list_column

SCHEMA = pl.Schema(
    KEYS
    | {"twin": pl.String(), "answer": pl.String(), "handover": pl.Int64()}
    # The twin's own last token: [L, d], [L, answers] and [L], flattened.
    | dict.fromkeys(("hidden", "csd_logits", "residual_logit"), pl.List(pl.Float32()))
)


def both_twins(
    model: Model, task: Task, pairs: pl.DataFrame, targets: Mapping[str, str]
) -> pl.DataFrame:
    """Two rows for each of `pairs`, which have a `redrawn` twin. CSD's `targets` are by id."""
    if pairs.is_empty():
        return SCHEMA.to_frame()
    again = pairs.with_columns(counterfactual="redrawn", counterfactual_answer="redrawn_answer")
    swept = sweep(model, task, again)
    again = again.with_columns(
        handover=pl.when(swept["shift"] > pairs["noise"]).then(swept["handover"])
    )
    twins = pl.concat(
        [pairs.with_columns(twin=pl.lit("first")), again.with_columns(twin=pl.lit("redrawn"))]
    ).sort("id", "twin")
    prompts = prompts_of(model.tokens, task, twins, "counterfactual")
    hidden = model.capture(prompts, task.continuations).hidden
    csd = model.decode(hidden, [targets[name] for name in twins["id"]], task.continuations)
    arrays = {"hidden": hidden, "csd_logits": csd.logits, "residual_logit": csd.residual_logit}
    lists = (
        list_column(name, values.reshape(twins.height, -1).astype(np.float32))
        for name, values in arrays.items()
    )
    return twins.with_columns(*lists, answer="counterfactual_answer").select(*SCHEMA)
