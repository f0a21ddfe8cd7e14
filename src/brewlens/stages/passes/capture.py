"""A task's prompts through the model, into hidden states, the logit lens and outputs."""

import math

import numpy as np
import polars as pl

from brewlens.core.arrays import Floats
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.text.chats import warn_of_renderings
from brewlens.engine.text.task_texts import check_texts, prompts_of, single_tokens
from brewlens.lenses.csd import csd_probs, margin
from brewlens.lenses.rows import lensed, output_texts, reading_frame, warn_of_unfinished
from brewlens.storage import parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import WRITE_OPTIONS, hidden_table
from brewlens.storage.lens_files import lens_frame, list_column
from brewlens.storage.results import Results

#: Hidden states, and the rows of the logit lens and of the outputs.
_Captured = tuple[Floats, pl.DataFrame, pl.DataFrame]


def capture(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
    shard_size: int = SHARD_SIZE,
) -> None:
    """Fill the checkpoint's `hidden`, `logit_lens` and `output`."""
    spec, examples = results.task(task), results.examples(task, model)
    prompts = prompts_of(loaded.tokens, spec, examples)
    warn_of_renderings(prompts)
    single = single_tokens(loaded.tokens, spec, prompts)
    check_texts(loaded.tokens, spec, examples, prompts, None, single)

    for shard in checkpoint.pending(math.ceil(len(examples) / shard_size)):
        rows = examples.slice(shard * shard_size, shard_size)
        states, lens, output = (_one_token if single else _token_by_token)(loaded, spec, rows)
        hidden = hidden_table(rows["id"].to_list(), states, loaded.record["dtype"] == "bfloat16")
        checkpoint.save("hidden", shard, hidden, **WRITE_OPTIONS)
        checkpoint.save("logit_lens", shard, parquet.arrow(lens))
        checkpoint.save("output", shard, parquet.arrow(output))
    checkpoint.finish({"hidden": WRITE_OPTIONS}, single_tokens=single)


def _one_token(model: Model, task: Task, rows: pl.DataFrame) -> _Captured:
    states = model.capture(prompts_of(model.tokens, task, rows), task.continuations)
    lens = lens_frame(rows["id"], probs=csd_probs(states.logit_lens), logits=states.logit_lens)
    output = states.output
    texts = model.output_texts(output, task.answers)
    return states.hidden, lens, _outputs(task, rows, texts, output.logits, output.non_answer_mass)


def _token_by_token(model: Model, task: Task, rows: pl.DataFrame) -> _Captured:
    found = lensed(model, task, rows)
    reading, texts = found.reading.widened(task.n_choices), None
    if not task.kind.picks_choice:
        texts = output_texts(model, task.choices(rows), found)
        warn_of_unfinished(model, task, rows, found)
    output = _outputs(task, rows, texts, reading.log_probs[:, -1], reading.non_answer_mass[:, -1])
    return found.hidden, reading_frame(model, task, rows, reading), output


def _outputs(
    task: Task, rows: pl.DataFrame, texts: list[str] | None, logits: Floats, mass: Floats
) -> pl.DataFrame:
    """Without `texts`, the output is the best choice."""
    best = task.texts_of(rows, np.asarray(logits.argmax(axis=1)))
    return pl.DataFrame(
        {
            "id": rows["id"],
            "output": texts or best,
            "answer_output": best,
            "logits": list_column("logits", logits),
            "non_answer_mass": mass,
            "margin": margin(logits),
        }
    )
