"""The CSD job: stored hidden states through the rest of the model, in the target prompt."""

import math

import numpy as np
import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.engine.model import Model
from brewlens.engine.selection import tolerance
from brewlens.lenses.folds import UNSCORED
from brewlens.storage import parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import lens_frame, matrix, positions
from brewlens.storage.tasks import read_task
from brewlens.workflow.job import Job
from brewlens.workflow.job_model import model_record


def decode_task(job: Job, model: Model, shard_size: int = SHARD_SIZE) -> None:
    task, examples = read_task(job.input("examples"))
    scored = examples.filter(~pl.col("residual") & pl.col("split").ne_missing("train"))
    for path in job.inputs("folds"):  # An input only under `csd.scored_only`.
        held_out = parquet.read(path).filter(pl.col("fold") != UNSCORED)
        scored = scored.join(held_out, on="id", how="semi", maintain_order="left")
    if job.settings["target"] is not None:
        scored = scored.with_columns(question=pl.lit(job.settings["target"]))
    questions = scored["question"].to_list()
    model.encode(questions, [f"{name} (its CSD target)" for name in scored["id"]])
    expected = model.answer_ids(scored["prompt"].to_list(), task.continuations)
    if model.answer_ids(questions, task.continuations) != expected:
        raise BrewlensError(
            f"In {task.name}, the answers are other tokens after the CSD target than after the "
            "prompt. Make the target end as the prompts do."
        )

    hidden = HiddenStates(job.input("hidden"))
    checkpoint = Checkpoint(job, math.ceil(len(scored) / shard_size), model.record)
    for shard in checkpoint.pending():
        rows = scored.slice(shard * shard_size, shard_size)
        csd = model.decode(hidden.take(rows["id"]), rows["question"].to_list(), task.continuations)
        frame = lens_frame(
            rows["id"],
            logits=csd.logits,
            residual_logit=csd.residual_logit,
            raw_logits=csd.raw.logits,
            non_answer_mass=csd.raw.non_answer_mass,
            top_token=csd.raw.top_token,
        )
        checkpoint.save("decoded", shard, parquet.arrow(frame))

    error = _identity_error(job, model, checkpoint)
    checkpoint.merge("decoded", job.provenance(**model_record(job, model), identity_error=error))
    checkpoint.discard()


def _identity_error(job: Job, model: Model, checkpoint: Checkpoint) -> float:
    """At the last layer, CSD without subtraction must give the model's own logits."""
    last = pl.concat(
        pl.DataFrame(table).filter(pl.col("layer") == model.n_layers - 1)
        for table in checkpoint.read("decoded")
    )
    output = parquet.read(job.input("output"), ["id", "logits"])
    logits = matrix(output["logits"])[positions(last["id"], output["id"], job.input("output"))]
    error = float(np.abs(matrix(last["raw_logits"]) - logits).max())
    if error > tolerance(model.dtype, logits):
        raise BrewlensError(
            f"At the last layer CSD differs from the model's stored logits by {error:.2g}, so "
            f"{job.input('hidden')} comes from other weights. Delete it and run again."
        )
    return error
