"""A model's readings of some of a task's rows, as the columns of the lens files."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import torch

from brewlens.core.arrays import Floats, Ints
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.passes.selection import tolerance
from brewlens.engine.scoring.choices import Lensed, Translate, lens_reading
from brewlens.engine.scoring.reading import Reading
from brewlens.engine.text.chats import like
from brewlens.engine.text.task_texts import prompts_of
from brewlens.lenses.csd import csd_probs
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import lens_frame

#: The tokens that an open task keeps of each layer.
TOP_TOKENS = 5
_USUAL_LOGIT = 30

log = logging.getLogger(__name__)


def logit_lens_frame(
    model: Model,
    task: Task,
    rows: pl.DataFrame,
    single: bool,
    translate: Translate | None = None,
    stored: HiddenStates | None = None,
) -> pl.DataFrame:
    """The rows of `logit_lens.parquet`. `single` is whether all answers are single tokens.

    Only then do the `stored` states spare a pass: longer answers need those of their own tokens.
    """
    if not single:
        return reading_frame(model, task, rows, lensed(model, task, rows, translate).reading)
    prompts, answers = prompts_of(model.tokens, task, rows), task.continuations
    with model.in_use():
        hidden = stored.take(rows["id"]) if stored else model.capture(prompts, answers).hidden
        states = torch.from_numpy(hidden)
        if translate:
            states = translate(states.to(model.structure.device))
        logits = model.logit_lens(states, model.answer_ids(prompts, answers))
    return lens_frame(rows["id"], probs=csd_probs(logits), logits=logits)


def lensed(
    model: Model, task: Task, rows: pl.DataFrame, translate: Translate | None = None
) -> Lensed:
    prompts, choices = prompts_of(model.tokens, task, rows), task.continuations_of(rows)
    return lens_reading(model, prompts, choices, translate=translate, **asked_of(task, rows))


def asked_of(task: Task, rows: pl.DataFrame) -> dict[str, Any]:
    """The options of a reading of these rows."""
    extra = {"top": TOP_TOKENS, "ranked": task.labels_of(rows)} if task.kind.open else {}
    return {"names": rows["id"].to_list(), **extra}


def reading_frame(model: Model, task: Task, rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    reading, open = reading.widened(task.n_choices), task.kind.open
    frame = lens_frame(
        rows["id"],
        probs=reading.probs(open),
        logits=reading.log_probs,
        first_probs=reading.first_probs(open),
    )
    if not open:
        return frame
    truth = np.minimum(task.labels_of(rows), task.n_choices - 1)
    own = reading.log_probs[np.arange(rows.height), :, truth]
    extra = lens_frame(
        rows["id"],
        rank=reading.rank,
        log_prob=np.where(reading.rank > 0, own, np.float32("nan")),
        top_log_probs=reading.top_log_probs,
    )
    tokens = reading.top_tokens.reshape(frame.height, -1)
    return frame.hstack(extra.drop("id", "layer")).with_columns(_texts(model, tokens))


def output_texts(model: Model, choices: Sequence[Sequence[str]], found: Lensed) -> list[str]:
    """What greedy decoding spells: a choice, or else text that never equals one."""
    texts, tokens = [], model.tokens
    for own, spelled in zip(choices, found.spelled, strict=True):
        if isinstance(spelled, int):
            texts.append(own[spelled])
        else:
            text = tokens.text(*spelled)
            texts.append(f"{text} (token {spelled[-1]})" if text in own else text)
    return texts


def warn_of_unfinished(model: Model, task: Task, rows: pl.DataFrame, found: Lensed) -> None:
    """Warn where the model spells an open answer only as the start of a longer word or number."""
    if not task.kind.open:
        return
    right = [
        (name, like(prompt, prompt + own[label]))
        for name, prompt, own, label, spelled in zip(
            rows["id"],
            prompts_of(model.tokens, task, rows),
            task.continuations_of(rows),
            task.labels_of(rows).tolist(),
            found.spelled,
            strict=True,
        )
        if spelled == label and own[label][-1].isalnum()
    ]
    if not right:
        return
    following = lens_reading(model, [text for _, text in right], [[]] * len(right), top=1)
    tokens = map(model.tokens.text, following.reading.top_tokens[:, -1, 0])
    longer = [(*own, more) for own, more in zip(right, tokens, strict=True) if more[:1].isalnum()]
    if longer:
        name, text, more = longer[0]
        log.warning(
            f"{task.name}: {len(longer):,} of {len(right):,} answers that count as right only "
            f"begin what the model writes. In prompt {name}, it goes on from {text[-30:]!r} with "
            f"{more!r}. Set `answer_suffix` to the text that follows an answer."
        )


def disagreement(model: Model, found: Floats, stored: Floats, single: bool) -> tuple[float, float]:
    """How far two computations of the `logits` column differ, and how far rounding takes them."""
    offered = np.isfinite(stored)
    error, size = np.abs(found[offered] - stored[offered]).max(), np.abs(stored[offered]).max()
    if single:
        return float(error), tolerance(model.dtype, size)
    # A log-probability near 0 still rounds as its logits do, and a long answer adds errors up.
    return float(error), tolerance(model.dtype, size + _USUAL_LOGIT) + 1e-4 * float(size)


def _texts(model: Model, tokens: Ints) -> pl.Series:
    distinct, which = np.unique(tokens, return_inverse=True)
    texts = pl.Series("top_tokens", list(map(model.tokens.text, distinct)), pl.String)
    return texts.gather(which.ravel()).reshape(tokens.shape).arr.to_list()
