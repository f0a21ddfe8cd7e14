"""What each detector's AUC would be by chance: E.2's two label permutations, and one more.

Shuffling the outcomes breaks every link to the lenses. Shuffling the answers and labelling again
keeps the links that hold by definition: a Misresolved sample has a confident CSD whatever its
answer is, and mu rewards a confident CSD.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.columns import frame_of
from brewlens.analysis.detection.contrasts import DETECTORS
from brewlens.analysis.detection.evidence import Row, Scope, ScoredSamples
from brewlens.analysis.detection.roc import aucs
from brewlens.analysis.intervals import band
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.grouping import members
from brewlens.core.task import POOLED

_LABELS_PER_BLOCK = 20_000_000
_COLUMNS = {
    **dict.fromkeys(["model", "task", "score", "null"], str),
    **dict.fromkeys(["auc", "null_mean", "null_low", "null_high", "null_max", "p_value"], float),
    "draws": int,
    "note": str,
    "null_groups": str,
}


def null_table(evidence: ScoredSamples, permutations: int, seed: int) -> pl.DataFrame:
    """A row per scope, detector and null: `outcomes_pooled`, `outcomes_within` or `answers`."""
    draws = _draws(evidence, permutations, np.random.default_rng(seed))
    rows = []
    for (index, name, null), blocks in draws.items():
        scope, contrast = evidence.scopes[index], DETECTORS[name]
        sides = contrast.sides(evidence.outcome[scope.rows])
        row = scope.key | {"score": name, "null": null, "draws": 0, "note": contrast.lacking(sides)}
        if row["note"] is None:
            (auc,) = aucs(contrast.direction * evidence.score(name)[scope.rows], sides[None])
            row |= _summary(auc, np.concatenate(blocks))
        if null == "answers":
            row["null_groups"] = _group_names(evidence, scope)
        rows.append(row)
    return frame_of(rows, _COLUMNS)


def with_nulls(auc: pl.DataFrame, nulls: pl.DataFrame) -> pl.DataFrame:
    """Put the means of the two stricter nulls beside each AUC and its interval."""
    key, place = ["model", "task", "score"], auc.columns.index("high") + 1
    for null in ("answers", "outcomes_within"):
        means = auc.select(key).join(
            nulls.filter(pl.col("null") == null), on=key, how="left", maintain_order="left"
        )
        auc = auc.clone().insert_column(place, means["null_mean"].alias(f"null_{null}"))
        auc = auc.with_columns(pl.col("note").fill_null(means["note"]))
    return auc


def shuffled_within(
    values: NDArray[Any], groups: Ints, draws: int, rng: np.random.Generator
) -> NDArray[Any]:
    """[draws, n]: `values`, permuted afresh inside each group."""
    shuffled = np.empty((draws, len(values)), dtype=values.dtype)
    for rows in members(groups):
        shuffled[:, rows] = rng.permuted(np.tile(values[rows], (draws, 1)), axis=1)
    return shuffled


def _draws(
    evidence: ScoredSamples, permutations: int, rng: np.random.Generator
) -> dict[tuple[int, str, str], list[Doubles]]:
    n = len(evidence.outcome)
    runs = evidence.runs()
    groups = runs * n + np.concatenate([each.codes for each in evidence.groups.values()])
    block = max(1, _LABELS_PER_BLOCK // max(n, 1))
    found = defaultdict(list)
    for start in range(0, permutations, block):
        size = min(block, permutations - start)
        answers = shuffled_within(evidence.answer, groups, size, rng)
        for scope in evidence.scopes:
            if shuffle := evidence.shuffles.get((scope.model, scope.task)):
                answers[:, scope.rows] = shuffle.draws(size, rng)
        shuffles = {
            "outcomes_within": shuffled_within(evidence.outcome, runs, size, rng),
            "answers": evidence.possible[np.arange(n), answers],
        }
        for index, scope in enumerate(evidence.scopes):
            labels = {null: drawn[:, scope.rows] for null, drawn in shuffles.items()}
            if scope.task == POOLED:
                pooled = rng.permuted(labels["outcomes_within"], axis=1)
                labels = {"outcomes_pooled": pooled} | labels
            stacked = np.concatenate(list(labels.values()))
            sides = {contrast: contrast.sides(stacked) for contrast in set(DETECTORS.values())}
            for name, contrast in DETECTORS.items():
                values = aucs(
                    contrast.direction * evidence.score(name)[scope.rows], sides[contrast]
                )
                for null, part in zip(labels, np.split(values, len(labels)), strict=True):
                    found[index, name, null].append(part)
    return found


def _group_names(evidence: ScoredSamples, scope: Scope) -> str:
    names = (
        groups.name
        for (model, task), groups in evidence.groups.items()
        if scope.model in (model, POOLED) and scope.task in (task, POOLED) and len(groups.codes)
    )
    return "; ".join(dict.fromkeys(names))


def _summary(auc: float, null: Doubles) -> Row:
    null = null[~np.isnan(null)]
    if not len(null):
        return {"auc": auc, "note": "no null: no draw has both classes"}
    low, high = band(null)
    return {
        "auc": auc,
        "null_mean": null.mean(),
        "null_low": float(low),
        "null_high": float(high),
        "null_max": null.max(),
        "p_value": (1 + (null >= auc).sum()) / (1 + len(null)),
        "draws": len(null),
    }
