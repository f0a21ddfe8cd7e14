"""A plan's passes in batches, each prompt computed once."""

from collections.abc import Callable

import numpy as np

from brewlens.core.arrays import Ints
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.plan import Plan
from brewlens.engine.passes.selection import Kept


def each_pass(
    model: LoadedModel,
    ids: list[list[int]],
    plan: Plan,
    prefill: Callable[[list[list[int]], int], Kept],
    work: Callable[[Kept, Plan, Ints], None],
) -> None:
    """Call `work` with some prompts' prefix, a part of the plan on them, and its passes' rows."""
    lengths, reach = np.array([len(prompt) for prompt in ids]), plan.reach()
    # A resumed pass runs from its first edited token on; a traced pass is the whole prompt again.
    costs = lengths[plan.prompt] if model.engine is model.reference else 1 + reach
    # Passes that start together fill every block that they run, and in the same few shapes.
    by_entry = np.argsort(plan.entries(model.n_layers), kind="stable")

    def with_prefix(batch: Ints) -> None:
        local = np.full(len(ids), -1)
        local[batch] = np.arange(len(batch))
        passes = by_entry[local[plan.prompt[by_entry]] >= 0]
        prefix = prefill([ids[prompt] for prompt in batch], reach[passes].max(initial=0))

        def resume(rows: Ints) -> None:
            chosen = passes[rows]
            work(prefix, plan.select(chosen, local[plan.prompt[chosen]]), chosen)

        model.batcher.each(costs[passes], resume)

    model.batcher.each(lengths, with_prefix, regime=model.structure.regime)
