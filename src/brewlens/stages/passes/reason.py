"""A model's reasoning on each of a task's prompts, before any lens reads it."""

import math

import polars as pl

from brewlens.engine.generation.reasoning import reasonings, warn_of_limit
from brewlens.engine.model import Model
from brewlens.engine.text.task_texts import check_task, rendered_prompts
from brewlens.storage import parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

#: Smaller than other stages' shards, since a reasoning costs hundreds of passes.
SHARD_SIZE = 128


def reason(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
    shard_size: int = SHARD_SIZE,
) -> None:
    """Fill the checkpoint's `reasoning`: the text, its tokens, and whether it hit the limit."""
    spec, examples = results.task(task), results.examples(task)
    assert spec.reasoning
    check_task(loaded.tokens, spec, examples, None)
    for shard in checkpoint.pending(math.ceil(examples.height / shard_size)):
        rows = examples.slice(shard * shard_size, shard_size)
        replies = reasonings(loaded, rendered_prompts(loaded.tokens, spec, rows), spec.reasoning)
        frame = rows.select("id").with_columns(
            reasoning=pl.Series([reply.text for reply in replies]),
            tokens=pl.Series([len(reply.tokens) for reply in replies]),
            cut_off=pl.Series([reply.ending == "length" for reply in replies]),
        )
        checkpoint.save("reasoning", shard, parquet.arrow(frame))
    cut_off = sum(sum(table["cut_off"].to_pylist()) for table in checkpoint.read("reasoning"))
    warn_of_limit(cut_off, examples.height, spec.reasoning, task)
    checkpoint.finish()
