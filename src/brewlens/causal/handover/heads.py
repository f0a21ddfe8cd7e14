"""The heads that carry the answer: chosen on half of the programs, and tried on the others."""

import logging

import numpy as np
import polars as pl

from brewlens.causal.handover.following import ONE_CAUSE
from brewlens.causal.handover.shifts import KEYS, encoded
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.patching.run import mean_heads, patch_pairs

log = logging.getLogger(__name__)

SCHEMA = pl.Schema(
    KEYS
    | {"arm": pl.String()}
    | dict.fromkeys(("rank", "layer", "head"), pl.Int64())
    | dict.fromkeys(("restored", "lost"), pl.Float64())
)
#: Sets that each control is averaged over.
_DRAWS = 5


def heads_problem(model: Model) -> str | None:
    """Why this model's heads cannot be patched, or None if they can."""
    try:
        model.structure.path(0, "head")
    except BrewlensError as reason:
        log.warning("No heads are ranked. %s", reason)
        return str(reason)
    return None


def halves(pairs: pl.DataFrame, max_pairs: int | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pairs that choose, and those that report with their swap twins. No program is in both."""
    ids = pairs.filter(ONE_CAUSE)["id"][:max_pairs]
    taken = pairs.join(ids.to_frame(), on="id", how="semi", maintain_order="left")
    chooses = pl.col("program").is_in(taken["program"].unique(maintain_order=True)[::2].to_list())
    return taken.filter(chooses, ONE_CAUSE), taken.filter(~chooses)


def carrying_heads(
    model: Model, task: Task, pairs: pl.DataFrame, seed: int, max_pairs: int | None, top: int
) -> pl.DataFrame:
    """The heads' effects, in a row per pair, arm and rank.

    The arm `chosen` has every head, on the half that chooses.
    """
    choosing, reporting = halves(pairs, max_pairs)
    if reporting.is_empty():
        return SCHEMA.to_frame()
    first, second = encoded(model, task, choosing), encoded(model, task, reporting)
    (swept,) = patch_pairs(model, first, Experiment("head"))
    per_layer, effects = swept.effect.shape[2], swept.effect.reshape(len(first), -1)
    # In a narrow dtype a pair can clear the noise and not the rounding; it then has no effects.
    order = np.argsort(-np.nansum(effects, axis=0), kind="stable")

    def rows(of: pl.DataFrame, arm: str, **values: Doubles) -> pl.DataFrame:
        """An arm's rows, from `values` of shape [pairs, ranks]."""
        layer, head = np.divmod(order[: values["restored"].shape[1]], per_layer)
        ranks = pl.DataFrame({"rank": np.arange(len(layer)) + 1, "layer": layer, "head": head})
        grid = of.select(*KEYS).join(ranks, how="cross", maintain_order="left_right")
        return grid.with_columns(
            *(pl.Series(name, own.ravel(), pl.Float64) for name, own in values.items()),
            arm=pl.lit(arm),
        )

    arms = head_sets(order, min(top, len(order) // 2), per_layer, np.random.default_rng(seed))
    sets = [
        [divmod(int(head), per_layer) for head in heads]
        for draws in arms.values()
        for by_rank in draws
        for heads in by_rank
    ]
    means = mean_heads(model, first)
    # Ablating both prompts, like the shift itself, leaves the model's prior out of it.
    restored, prompt, twin = patch_pairs(
        model,
        second,
        Experiment("head", sets=sets),
        Experiment("head", sets=sets, values=means, direction="corrupt"),
        Experiment("head", sets=sets, values=means),
    )
    found = np.stack([restored.effect, 1 - (prompt.effect - twin.effect)]).astype(float)
    by_draw = found.reshape(2, len(second), sum(map(len, arms.values())), -1)
    parts = [SCHEMA.to_frame(), rows(choosing, "chosen", restored=effects[:, order].astype(float))]
    ends = np.cumsum([len(draws) for draws in arms.values()])
    for arm, own in zip(arms, np.split(by_draw, ends[:-1], axis=2), strict=True):
        gained, lost = own.mean(axis=2)
        parts.append(rows(reporting, arm, restored=gained, lost=lost))
    return pl.concat(parts, how="diagonal")


def head_sets(
    order: Ints, top: int, per_layer: int, rng: np.random.Generator
) -> dict[str, list[list[Ints]]]:
    """By arm, draw and rank k: the heads to patch together, numbered layer by layer.

    The controls are k heads from outside the top: any, or from the layers of the top k.
    """
    best, others = order[:top], order[top:]

    def growing(heads: Ints) -> list[Ints]:
        return [heads[:k] for k in range(1, top + 1)]

    def beside_the_best() -> Ints:
        left, taken = rng.permutation(others).tolist(), []
        for layer in best // per_layer:
            taken.append(left.pop(np.abs(np.array(left) // per_layer - layer).argmin()))
        return np.array(taken)

    return {
        "alone": [list(best[:, None])],
        "top": [growing(best)],
        "random": [growing(rng.permutation(others)) for _ in range(_DRAWS)],
        "same_layer": [growing(beside_the_best()) for _ in range(_DRAWS)],
    }
