"""CSD: stored hidden states through the rest of the model, in the target prompt."""

import logging
import math

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Floats
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.data.examples import whole_prompt_targets
from brewlens.engine.model import Model
from brewlens.engine.scoring.choices import csd_reading
from brewlens.engine.text.task_texts import check_texts, prompts_of, targets_of
from brewlens.lenses.folds import UNSCORED
from brewlens.lenses.rows import asked_of, disagreement, reading_frame
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import (
    has_single_tokens,
    lens_frame,
    list_column,
    matrix,
    positions,
)
from brewlens.storage.parquet import File
from brewlens.storage.results import Results

log = logging.getLogger(__name__)


def decode(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
    target: str | None,
    scored_only: bool,
    shard_size: int = SHARD_SIZE,
) -> None:
    """Fill the checkpoint's `decoded`. `target` replaces each sample's own question."""
    spec, examples = results.task(task), results.examples(task, model)
    outputs = results.file(layout.OUTPUT, model=model, task=task)
    single = has_single_tokens(spec, outputs)
    scored = examples.with_row_index("#row")
    scored = scored.filter(~pl.col("residual"), pl.col("split").ne_missing("train"))
    if scored_only:
        held_out = results.read(layout.FOLDS, task=task).filter(pl.col("fold") != UNSCORED)
        scored = scored.join(held_out, on="id", how="semi", maintain_order="left")
    prompts = prompts_of(loaded.tokens, spec, scored)
    every = targets_of(loaded.tokens, spec, examples, target)
    targets = [every[row] for row in scored["#row"]]
    check_texts(loaded.tokens, spec, scored, prompts, targets, single)

    seen = pl.DataFrame({"prompt": prompts, "question": targets, "residual": scored["residual"]})
    own_target, note = whole_prompt_targets(seen)
    # Those among plain samples' own questions were warned of.
    if note and (target is not None or spec.chat or spec.reasoning or "messages" in scored):
        log.warning(f"{task}: {note}")

    hidden = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    for shard in checkpoint.pending(math.ceil(len(scored) / shard_size)):
        some = slice(shard * shard_size, (shard + 1) * shard_size)
        rows = scored[some]
        if single:
            frame = _one_token(loaded, spec, rows, hidden.take(rows["id"]), targets[some])
        else:
            frame = _token_by_token(loaded, spec, rows, prompts[some], targets[some])
        frame = _blanked(frame, own_target[some].to_numpy().repeat(loaded.n_layers))
        checkpoint.save("decoded", shard, parquet.arrow(frame))

    error = _identity_error(loaded, checkpoint, outputs, hidden.path, single)
    checkpoint.finish(identity_error=error, note=note, single_tokens=single)


def _one_token(
    model: Model, task: Task, rows: pl.DataFrame, hidden: Floats, targets: list[str]
) -> pl.DataFrame:
    csd = model.decode(hidden, targets, task.continuations)
    return lens_frame(
        rows["id"],
        logits=csd.logits,
        residual_logit=csd.residual_logit,
        raw_logits=csd.raw.logits,
        non_answer_mass=csd.raw.non_answer_mass,
        top_token=csd.raw.top_token,
    )


def _token_by_token(
    model: Model, task: Task, rows: pl.DataFrame, prompts: list[str], targets: list[str]
) -> pl.DataFrame:
    """Only a prompt's last state is stored, so the states are computed again, batch by batch."""
    asked = asked_of(task, rows)
    asked.setdefault("top", 1)
    raw, baseline = csd_reading(model, prompts, task.continuations_of(rows), targets, **asked)
    # An open answer has to beat the whole vocabulary, where subtracting would favour rare tokens.
    csd = raw if task.kind.open else raw.less(baseline)
    extra = lens_frame(
        rows["id"],
        residual_logit=csd.best_other if task.kind.open else csd.other,
        raw_logits=raw.widened(task.n_choices).log_probs,
        non_answer_mass=raw.non_answer_mass,
        top_token=raw.top_tokens[..., 0],
    )
    return reading_frame(model, task, rows, csd).drop("probs").hstack(extra.drop("id", "layer"))


def _blanked(frame: pl.DataFrame, unknown: Bools) -> pl.DataFrame:
    """Blank the `unknown` rows: decoded in its own prompt, a state changes only the rounding."""
    if not unknown.any():
        return frame
    blanked = []
    for name in ("logits", "residual_logit", "first_probs", "log_prob", "rank"):
        if name in frame:
            listed = frame[name].dtype == pl.List
            values = np.array(matrix(frame[name]) if listed else frame[name].to_numpy())
            values[unknown] = 0 if name == "rank" else np.nan
            blanked.append(list_column(name, values) if listed else pl.Series(name, values))
    return frame.with_columns(blanked)


def _identity_error(
    model: Model, checkpoint: Checkpoint, outputs: File, hidden: File, single: bool
) -> float:
    """At the last layer, CSD without subtraction must give the model's own logits."""
    last = pl.concat(
        pl.DataFrame(table).filter(pl.col("layer") == model.n_layers - 1)
        for table in checkpoint.read("decoded")
    )
    output = parquet.read(outputs, ["id", "logits"])
    logits = matrix(output["logits"])[positions(last["id"], output["id"], outputs)]
    error, allowed = disagreement(model, matrix(last["raw_logits"]), logits, single)
    if error > allowed:
        raise BrewlensError(
            f"At the last layer CSD differs from the model's stored logits by {error:.2g}, so "
            f"{hidden} comes from other weights. Delete it and run again."
        )
    return error
