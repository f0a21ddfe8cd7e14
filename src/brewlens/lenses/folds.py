"""Which probe scores which sample. The probe of fold k trains on every row outside fold k."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.grouping import members, row_codes
from brewlens.core.task import Task

#: The fold of rows that only ever train.
UNSCORED = -1


def assign_folds(
    task: Task,
    examples: pl.DataFrame,
    folds: int = 5,
    single_fold: bool = False,
    group_by_program: bool = False,
    seed: int = 0,
) -> pl.DataFrame:
    """`id`, `fold`, and `seen`: whether the row's program is among its probe's training rows."""
    scorable = ~examples["residual"].to_numpy()
    program = row_codes(examples, "program")
    fold = np.full(examples.height, UNSCORED, np.int32)
    if examples["split"].is_not_null().any():
        fold[scorable & examples["split"].eq_missing("eval").to_numpy()] = 0
        if (fold == UNSCORED).all():
            raise BrewlensError(f"{task.name}: no row has the split 'eval', so none can be scored.")
    else:
        groups = program[scorable] if group_by_program else np.arange(scorable.sum())
        if (count := len(np.unique(groups))) < folds:
            raise BrewlensError(
                f"{task.name}: too few samples for {folds} folds (only {count}"
                f"{' distinct programs' if group_by_program else ''}). "
                "Add samples or lower evaluation.folds."
            )
        fold[scorable] = _balanced(groups, row_codes(examples, "config")[scorable], folds, seed)
        if single_fold:
            fold[fold > 0] = UNSCORED
    labels = row_codes(examples, "answer")
    seen = np.ones(examples.height, bool)
    for k in scored_folds(fold):
        if task.fixed and len(np.unique(labels[scorable & (fold != k)])) < 2:
            raise BrewlensError(
                f"{task.name}: too few samples to train a probe. The training rows of fold {k} "
                "have fewer than two different answers. Add training samples of each answer."
            )
        seen[fold == k] = np.isin(program[fold == k], program[fold != k])
    return pl.DataFrame({"id": examples["id"], "fold": fold, "seen": seen})


def scored_folds(fold: NDArray[np.int32]) -> list[int]:
    return [int(k) for k in np.unique(fold[fold != UNSCORED])]


def _balanced(groups: Ints, strata: Ints, folds: int, seed: int) -> NDArray[np.int32]:
    """Deal out groups, largest first, each to the fold that has least of its strata."""
    grouped = members(groups)
    grouped = [grouped[i] for i in np.random.default_rng(seed).permutation(len(grouped))]
    grouped.sort(key=lambda rows: (-len(rows), strata[rows[0]]))
    counts, sizes = np.zeros((folds, strata.max() + 1), np.int64), np.zeros(folds, np.int64)
    fold = np.empty(len(groups), np.int32)
    for rows in grouped:
        chosen = np.lexsort((sizes, counts[:, strata[rows]].sum(axis=1)))[0]
        fold[rows] = chosen
        np.add.at(counts[chosen], strata[rows], 1)
        sizes[chosen] += len(rows)
    return fold
