"""One model's circuit for each task whose changes it follows."""

from collections.abc import Sequence

import polars as pl

from brewlens.analysis.circuits import EDGES, edge_table
from brewlens.causal import circuits as search
from brewlens.causal.handover import shifts
from brewlens.causal.handover.following import ONE_CAUSE, follow_test
from brewlens.causal.samples import Sample, shuffled
from brewlens.engine.circuits.batch import taken_apart
from brewlens.engine.circuits.blocks import NoCircuits
from brewlens.engine.model import Model
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

_SCHEMAS = {"edges": EDGES, "trials": search.TRIALS}


def circuits(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    tasks: Sequence[str],
    max_pairs: int | None,
    size: int | None,
    held_out: float,
    seed: int,
) -> None:
    """Fill the checkpoint's `edges` and `trials`, a task at a time."""
    refused, chosen, skipped, left_out = _refusal(loaded), {}, {}, {}
    for name in tasks:
        if reason := refused or _why_not_followed(results, model, name):
            skipped[name] = reason
            continue
        rows = _pairs(results, name, seed).head(max_pairs or 2**31)
        with loaded.in_use():
            encoded = shifts.encoded(loaded, results.task(name), rows)
        chosen[name] = search.numbered(encoded, rows["program"].to_list())
        left_out[name] = rows.height - len(chosen[name])
        if not chosen[name]:
            skipped[name] = "no program is as long as its twin in this model's tokens"

    def of(name: str) -> dict[str, pl.DataFrame]:
        if name in skipped:
            return {output: schema.to_frame() for output, schema in _SCHEMAS.items()}
        with taken_apart(loaded) as network:
            goal = size, search.FAITHFULNESS
            found = search.find(network, chosen[name], "logit_diff", *goal, held_out, seed)
        return {"edges": edge_table(found.chosen), "trials": found.trials}

    for shard in checkpoint.pending(len(tasks)):
        for output, frame in of(tasks[shard]).items():
            own = frame.with_columns(task=pl.lit(tasks[shard]))
            checkpoint.save(output, shard, parquet.arrow(own))
    checkpoint.finish(skipped=skipped, left_out=left_out)


def _refusal(loaded: Model) -> str | None:
    try:
        with taken_apart(loaded):
            return None
    except NoCircuits as error:
        return f"the model cannot run as a circuit, since {error.reason}"


def _why_not_followed(results: Results, model: str, task: str) -> str | None:
    tried = results.read(layout.HANDOVER, model=model).filter(ONE_CAUSE, task=task)
    if tried.is_empty():
        return "no pair of this task was run, and the table handover_summary says why"
    if not follow_test(tried, results.task(task).answers).followed:
        return "the model was not shown to follow this task's changes"
    return None


def _pairs(results: Results, task: str, seed: int) -> pl.DataFrame:
    """The pairs that differ in one cause, in a random order, whatever the model does on each."""
    examples = results.examples(task)
    scored = examples.filter(pl.col("split").ne_missing("train"))
    samples = (Sample(*row) for row in scored.select("id", "prompt", "answer", "program").rows())
    drawn = [(sample.id, sample.program) for sample in shuffled(samples, seed)]
    order = pl.DataFrame(drawn, {"id": pl.String, "program": pl.String}, orient="row")
    pairs = results.read(layout.COUNTERFACTUALS, task=task).filter(ONE_CAUSE)
    return order.join(shifts.with_messages(pairs, examples), on="id", maintain_order="left")
