"""One model on the counterfactual pairs of every task."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brewlens.causal.budget import Budget
from brewlens.causal.handover import heads as head_search
from brewlens.causal.handover import redrawn, shifts, token_map
from brewlens.causal.handover.following import ONE_CAUSE, follow_test
from brewlens.causal.requirements import answers_problem
from brewlens.core.settings import CapSetting, HeadSettings, MapSettings
from brewlens.engine.model import Model
from brewlens.engine.text.task_texts import prompts_of, targets_of
from brewlens.outcomes.chance import model_beats_chance
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

_SCHEMAS = {
    "pairs": shifts.SCHEMA,
    "map": token_map.SCHEMA,
    "heads": head_search.SCHEMA,
    "twins": redrawn.SCHEMA,  # Counterfactual twins, two for each sample.
}


def handover(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    tasks: Sequence[str],
    target: str | None,
    all_eligible: bool,
    max_samples: CapSetting,
    max_redrawn: int,
    seed: int,
    map: MapSettings,
    heads: HeadSettings,
) -> None:
    """Fill the checkpoint's `layout.HANDOVER_FILES`, a task at a time. `target` is CSD's."""
    caps = {
        "causal": {"all_eligible": all_eligible},
        "counterfactuals": {"max_samples": max_samples},
    }
    chosen, unequal, skipped, coverage = {}, {}, {}, {}
    for name in tasks:
        task, examples = results.task(name), results.examples(name)
        pairs = shifts.with_messages(results.read(layout.COUNTERFACTUALS, task=name), examples)
        unequal[name] = shifts.unequal_lengths(loaded, replace(task, reasoning=None), pairs)
        if task.reasoning:
            skipped[name] = (
                f"Not run on {name}: the model reasons first, so a twin would differ in its whole "
                "reasoning and not in one cause."
            )
            continue
        if reason := answers_problem(loaded, task, prompts_of(loaded.tokens, task, examples)):
            skipped[name] = reason
            continue
        budget = Budget(caps, model_beats_chance(results, model, name))
        chosen[name], covered = shifts.choose(pairs, examples, budget, seed)
        coverage[name] = {"handover": covered}
    no_heads = head_search.heads_problem(loaded)

    def of(name: str) -> dict[str, pl.DataFrame]:
        task, examples = results.task(name), results.examples(name)
        if name in skipped or chosen[name].is_empty():
            return {}
        pairs = shifts.measure(loaded, task, chosen[name])
        made = {"pairs": pairs.select(*shifts.SCHEMA)}
        # Where the model does not follow, the pairs that clear the noise do so by chance.
        if not follow_test(pairs.filter(ONE_CAUSE), task.answers).followed:
            return made
        clear = pairs.drop_nulls("handover")
        made["map"] = token_map.token_map(loaded, task, clear.filter(ONE_CAUSE), **map)
        if no_heads is None:
            made["heads"] = head_search.carrying_heads(loaded, task, clear, seed, **heads)
        targets = targets_of(loaded.tokens, task, examples, target or None)
        twice = clear.drop_nulls("redrawn").head(max_redrawn)
        by_id = dict(zip(examples["id"], targets, strict=True))
        return made | {"twins": redrawn.both_twins(loaded, task, twice, by_id)}

    for shard in checkpoint.pending(len(tasks)):
        made = of(tasks[shard])
        for name, schema in _SCHEMAS.items():
            checkpoint.save(name, shard, parquet.arrow(made.get(name, schema.to_frame())))
    checkpoint.finish(unequal=unequal, no_heads=no_heads, skipped=skipped, coverage=coverage)
