"""ROC statistics that scikit-learn lacks: an interval for clustered samples, and many nulls."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.metrics import precision_recall_curve, roc_curve

from brewlens.core.arrays import Bools, Doubles

#: An interval needs this many programs on each side; with fewer it would be too narrow.
MIN_PROGRAMS = 5


def auc_with_interval(
    scores: NDArray[Any], positive: Bools, programs: NDArray[Any]
) -> dict[str, Any]:
    """AUC and its 95% interval, with `programs` (integers from 0) as the independent units.

    The variance is DeLong's, summed by cluster, and the interval is formed on the logit scale.
    It costs one sort, where a bootstrap would cost thousands. Both classes must be present.
    """
    ranks = stats.rankdata(scores)
    sides = (positive, ~positive)
    # For each sample, the share of the other class that scores below it.
    below = [(ranks[side] - stats.rankdata(scores[side])) / (~side).sum() for side in sides]
    auc = float(below[0].mean())
    size = int(programs.max()) + 1
    fewest = min(np.count_nonzero(np.bincount(programs[side])) for side in sides)
    if fewest < MIN_PROGRAMS:
        return {"auc": auc, "note": f"no interval: a class has under {MIN_PROGRAMS} programs"}
    up, down = (
        np.bincount(programs[side], (share - share.mean()) / len(share), size)
        for side, share in zip(sides, below, strict=True)
    )
    error = np.sqrt(((up - down) ** 2).sum() * fewest / (fewest - 1))
    if error == 0:
        return {"auc": auc, "note": "no interval: the score is constant or separates perfectly"}
    reach = stats.t.ppf(0.975, fewest - 1) * error / (auc * (1 - auc))
    low, high = special.expit(special.logit(auc) + np.array([-reach, reach]))
    return {"auc": auc, "low": float(low), "high": float(high)}


def aucs(scores: NDArray[Any], sides: NDArray[np.int8]) -> Doubles:
    """The AUC for each row of `sides` [draws, n]: 1 is positive, -1 negative and 0 left out.

    The scores are sorted once for all rows. A row that lacks a class gives NaN.
    """
    order = np.argsort(scores)
    ranked = scores[order]
    first, last = np.searchsorted(ranked, ranked, "left"), np.searchsorted(ranked, ranked, "right")
    result = np.full(len(sides), np.nan)
    negatives_before = np.zeros(len(scores) + 1, dtype=np.int32)
    for draw, row in enumerate(sides):
        side = row.take(order)
        np.cumsum(side < 0, out=negatives_before[1:])
        hits = np.flatnonzero(side > 0)
        if pairs := len(hits) * int(negatives_before[-1]):
            twice_won = negatives_before[first[hits]].sum() + negatives_before[last[hits]].sum()
            result[draw] = twice_won / 2 / pairs
    return result


def best_f1(scores: NDArray[Any], positive: Bools) -> float:
    """The highest F1 that any threshold reaches on these same samples (Table 29)."""
    precision, recall, _ = precision_recall_curve(positive, scores)
    found = recall > 0
    return float((2 * (precision * recall)[found] / (precision + recall)[found]).max())


def youden_threshold(scores: NDArray[Any], positive: Bools) -> float | None:
    """The cut `scores >= threshold` with the largest TPR - FPR, or None if none beats chance."""
    false_rate, true_rate, thresholds = roc_curve(positive, scores)
    best = np.argmax(true_rate - false_rate)
    return float(thresholds[best]) if true_rate[best] > false_rate[best] else None
