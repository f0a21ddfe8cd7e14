"""CSD: stored hidden states through the rest of the model, in the target prompt."""

import logging
import math

import numpy as np
import polars as pl

from brewlens.benchmark.examples import whole_prompt_targets
from brewlens.core.errors import BrewlensError
from brewlens.engine.model import Model
from brewlens.engine.selection import tolerance
from brewlens.lenses.folds import UNSCORED
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import lens_frame, matrix, positions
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
    answers = results.task(task).continuations
    scored = results.examples(task).filter(~pl.col("residual"), pl.col("split").ne_missing("train"))
    if scored_only:
        held_out = results.read(layout.FOLDS, task=task).filter(pl.col("fold") != UNSCORED)
        scored = scored.join(held_out, on="id", how="semi", maintain_order="left")
    if target is not None:
        scored = scored.with_columns(question=pl.lit(target))
    questions = scored["question"].to_list()
    loaded.encode(questions, [f"{name} (its CSD target)" for name in scored["id"]])
    expected = loaded.answer_ids(scored["prompt"].to_list(), answers)
    if loaded.answer_ids(questions, answers) != expected:
        raise BrewlensError(
            f"In {task}, the answers are other tokens after the CSD target than after the "
            "prompt. Make the target end as the prompts do."
        )

    own_target, note = whole_prompt_targets(scored)
    scored = scored.with_columns(own_target=own_target)
    if note and target is not None:  # Those among the samples' own questions were warned of.
        log.warning(f"{task}: {note}")

    hidden = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    for shard in checkpoint.pending(math.ceil(len(scored) / shard_size)):
        rows = scored.slice(shard * shard_size, shard_size)
        csd = loaded.decode(hidden.take(rows["id"]), rows["question"].to_list(), answers)
        # Decoded in its own prompt, a state changes nothing, and the difference is rounding.
        unknown = rows["own_target"].to_numpy()
        csd.logits[unknown] = csd.residual_logit[unknown] = np.nan
        frame = lens_frame(
            rows["id"],
            logits=csd.logits,
            residual_logit=csd.residual_logit,
            raw_logits=csd.raw.logits,
            non_answer_mass=csd.raw.non_answer_mass,
            top_token=csd.raw.top_token,
        )
        checkpoint.save("decoded", shard, parquet.arrow(frame))

    outputs = results.file(layout.OUTPUT, model=model, task=task)
    error = _identity_error(loaded, checkpoint, outputs, hidden.path)
    checkpoint.finish(identity_error=error, note=note)


def _identity_error(model: Model, checkpoint: Checkpoint, outputs: File, hidden: File) -> float:
    """At the last layer, CSD without subtraction must give the model's own logits."""
    last = pl.concat(
        pl.DataFrame(table).filter(pl.col("layer") == model.n_layers - 1)
        for table in checkpoint.read("decoded")
    )
    output = parquet.read(outputs, ["id", "logits"])
    logits = matrix(output["logits"])[positions(last["id"], output["id"], outputs)]
    error = float(np.abs(matrix(last["raw_logits"]) - logits).max())
    if error > tolerance(model.dtype, logits):
        raise BrewlensError(
            f"At the last layer CSD differs from the model's stored logits by {error:.2g}, so "
            f"{hidden} comes from other weights. Delete it and run again."
        )
    return error
