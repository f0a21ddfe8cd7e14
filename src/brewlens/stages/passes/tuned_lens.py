"""A task's prompts as the tuned lens reads them."""

import math

from brewlens.engine.model import Model
from brewlens.lenses.rows import logit_lens_frame
from brewlens.lenses.tuned import tuned_lens_of
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.lens_files import has_single_tokens
from brewlens.storage.results import Results


def tuned_lens(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
) -> None:
    """Fill the checkpoint's `tuned_lens`, which has the logit lens's columns."""
    lens = tuned_lens_of(results.file(layout.TUNED_TRANSLATORS, model=model))
    lens.require_model(loaded.record)
    spec, examples = results.task(task), results.examples(task, model)
    single = has_single_tokens(spec, results.file(layout.OUTPUT, model=model, task=task))
    stored = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    for shard in checkpoint.pending(math.ceil(examples.height / SHARD_SIZE)):
        rows = examples.slice(shard * SHARD_SIZE, SHARD_SIZE)
        frame = logit_lens_frame(loaded, spec, rows, single, lens.translate, stored)
        checkpoint.save("tuned_lens", shard, parquet.arrow(frame))
    checkpoint.finish(single_tokens=single)
