"""How well single scores separate outcomes (Tables 28-31, Figure 9a)."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from brewlens.analysis.columns import frame_of
from brewlens.analysis.detection.contrasts import Distinction
from brewlens.analysis.detection.evidence import Row, ScoredSamples
from brewlens.analysis.detection.roc import auc_with_interval, best_f1
from brewlens.core.task import POOLED

_COLUMNS = {
    **dict.fromkeys(["model", "task", "score", "positive", "negative", "direction"], str),
    **dict.fromkeys(["n_positive", "n_negative"], int),
    **dict.fromkeys(["auc", "low", "high", "mean_auc"], float),
    "n_averaged": int,
    **dict.fromkeys(["best_f1", "always_f1"], float),
    "note": str,
}


def auc_table(evidence: ScoredSamples, contrasts: Mapping[str, Distinction]) -> pl.DataFrame:
    """A row per scope and score. `auc` pools the samples; `mean_auc` averages model × task."""
    programs = evidence.programs()
    found: dict[str, list[Row]] = {}
    for name, contrast in contrasts.items():
        scores, sides = contrast.direction * evidence.score(name), contrast.sides(evidence.outcome)
        found[name] = []
        for scope in evidence.scopes:
            side = sides[scope.rows]
            row: Row = scope.key | {
                "score": name,
                "positive": contrast.positive,
                "negative": contrast.against,
                "direction": "higher" if contrast.direction > 0 else "lower",
                "n_positive": int((side > 0).sum()),
                "n_negative": int((side < 0).sum()),
                "note": contrast.lacking(side),
            }
            if row["note"] is None:
                used = side != 0
                score, positive = scores[scope.rows][used], side[used] > 0
                row |= auc_with_interval(score, positive, programs[scope.rows][used])
                row["best_f1"] = best_f1(score, positive)
                row["always_f1"] = 2 * row["n_positive"] / (row["n_positive"] + len(score))
            found[name].append(row)
        _add_means(found[name])
    return frame_of((row for rows in zip(*found.values(), strict=True) for row in rows), _COLUMNS)


def _add_means(rows: list[Row]) -> None:
    scored = [row for row in rows if row["task"] != POOLED and "auc" in row]
    for row in rows:
        inside = [
            part["auc"]
            for part in scored
            if row["model"] in (POOLED, part["model"]) and row["task"] in (POOLED, part["task"])
        ]
        row["n_averaged"] = len(inside)
        if inside:
            row["mean_auc"] = float(np.mean(inside))
        elif "auc" in row:
            row["note"] = "; ".join(
                filter(None, [row["note"], "no mean: no model and task has both classes"])
            )
