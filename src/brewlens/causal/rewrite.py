"""Where an Overprocessed answer is overwritten (F.6): the crossover layer and its component."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brewlens.causal.attribution import attribute, one_hot
from brewlens.causal.samples import Sample
from brewlens.core.arrays import Floats, Ints
from brewlens.core.task import Task
from brewlens.storage.lens_files import list_column

if TYPE_CHECKING:
    from brewlens.engine.model import Model
    from brewlens.engine.passes.components import Components

SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["task", "id", "answer", "output", "program"], pl.String()),
        "lens_agrees": pl.Boolean(),
        "crossover": pl.Int64(),
        "culprit": pl.String(),
        **dict.fromkeys(["gap", "attention", "mlp"], pl.List(pl.Float32)),
        "reconstruction_error": pl.Float64(),
    }
)


def wrong_answers(samples: Sequence[Sample], task: Task) -> list[Sample]:
    """Samples whose output is another answer. Other tokens have no rival logit to follow."""
    return [one for one in samples if one.output in task.answers and one.output != one.answer]


def eligible(samples: Sequence[Sample], task: Task) -> list[Sample]:
    return [one for one in wrong_answers(samples, task) if one.outcome == "overprocessed"]


def contrasts(samples: Sequence[Sample], task: Task) -> Floats:
    """Weights [n, K] on the answers' logits: +1 on the wrong output and -1 on the answer."""
    wrong = one_hot([sample.output for sample in samples], task.answers)
    return wrong - one_hot([sample.answer for sample in samples], task.answers)


def crossover(gap: Floats) -> Ints:
    """The layer from which the wrong answer leads to the end, given wrong - correct as [n, L].

    It is -1 if the wrong answer leads at every layer, or does not lead at the last.
    """
    final_run = np.cumprod(gap[:, ::-1] > 0, axis=1).sum(axis=1)
    n_layers = gap.shape[1]
    return np.where((final_run > 0) & (final_run < n_layers), n_layers - final_run, -1)


def localise(
    model: "Model", task: Task, samples: Sequence[Sample], parts: "Components"
) -> pl.DataFrame:
    """A row for each sample, from the components of its prompt.

    The culprit is the component that raises the gap more at the crossover.
    """
    answer_ids = model.answer_ids([sample.prompt for sample in samples], task.continuations)
    weights = contrasts(samples, task)
    gap, attention, mlp = attribute(model, parts, answer_ids, weights)
    last = model.logit_lens(parts.hidden[:, -1], answer_ids)
    layers = crossover(gap)
    by_attention = (attention > mlp)[np.arange(len(samples)), layers]
    found = pl.Series(layers >= 0)
    frame = pl.DataFrame(
        [(task.name, one.id, one.answer, one.output, one.program) for one in samples],
        schema=SCHEMA.names()[:5],
        orient="row",
    )
    return frame.with_columns(
        lens_agrees=last.argmax(axis=1) == weights.argmax(axis=1),
        crossover=pl.when(found).then(layers),
        culprit=pl.when(found).then(pl.Series(np.where(by_attention, "attention", "mlp"))),
        gap=list_column("gap", gap),
        attention=list_column("attention", attention),
        mlp=list_column("mlp", mlp),
        reconstruction_error=parts.error,
    ).cast(SCHEMA)
