"""A task's prompts through the model, into hidden states, the logit lens and outputs."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.readout import Readout
from brewlens.lenses.csd import csd_probs, margin
from brewlens.storage import parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import WRITE_OPTIONS, hidden_table
from brewlens.storage.lens_files import lens_frame, list_column


def capture(
    model: Model,
    task: Task,
    examples: pl.DataFrame,
    checkpoint: Checkpoint,
    shard_size: int = SHARD_SIZE,
) -> None:
    """Fill the checkpoint's `hidden`, `logit_lens` and `output`."""
    # Bad prompts and answers are refused now, not after hours.
    model.encode(examples["prompt"].to_list(), examples["id"].to_list())
    model.answer_ids(examples["prompt"].to_list(), task.continuations)

    for shard in checkpoint.pending(math.ceil(len(examples) / shard_size)):
        rows = examples.slice(shard * shard_size, shard_size)
        ids = rows["id"].to_list()
        states = model.capture(rows["prompt"].to_list(), task.continuations)
        hidden = hidden_table(ids, states.hidden, model.record["dtype"] == "bfloat16")
        lens = lens_frame(ids, probs=csd_probs(states.logit_lens), logits=states.logit_lens)
        checkpoint.save("hidden", shard, hidden, **WRITE_OPTIONS)
        checkpoint.save("logit_lens", shard, parquet.arrow(lens))
        checkpoint.save("output", shard, _output_table(model, ids, states.output, task.answers))
    checkpoint.finish({"hidden": WRITE_OPTIONS})


def _output_table(
    model: Model, ids: list[str], output: Readout, answers: Sequence[str]
) -> pa.Table:
    frame = pl.DataFrame(
        {
            "id": ids,
            "output": model.output_texts(output, answers),
            "answer_output": np.array(answers)[output.logits.argmax(axis=1)],
            "logits": list_column("logits", output.logits),
            "non_answer_mass": output.non_answer_mass,
            "margin": margin(output.logits),
        }
    )
    return parquet.arrow(frame)
