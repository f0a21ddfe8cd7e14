"""The decision rule of Equation 25 and §3.4's guess at FJC, scored against the true outcomes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

from brewlens.analysis.columns import frame_of
from brewlens.analysis.detection.contrasts import DETECTORS
from brewlens.analysis.detection.evidence import Row, ScoredSamples
from brewlens.analysis.detection.roc import youden_threshold
from brewlens.analysis.held_out import grouped_folds
from brewlens.analysis.intervals import Bootstrap
from brewlens.core.arrays import Ints
from brewlens.outcomes.taxonomy import OUTCOMES, OVERPROCESSED, RESOLVED, UNRESOLVED

#: The branches of Equation 25, first one first.
BRANCHES = ("rho", "mu", "omega", "s_hat")
ONE_PROGRAM = "all samples are one program, so none can be held out"

Predictions = NDArray[np.int8] | None


def decide(
    scores: Mapping[str, NDArray[Any]], thresholds: Mapping[str, float | None]
) -> NDArray[np.int8]:
    """Equation 25, as indices into OUTCOMES. A branch without a threshold is never taken."""
    decided = np.full(len(scores["rho"]), UNRESOLVED, dtype=np.int8)
    for name in reversed(BRANCHES):
        if (threshold := thresholds[name]) is not None:
            above, contrast = scores[name] >= threshold, DETECTORS[name]
            decided[above if contrast.direction > 0 else ~above] = OUTCOMES.index(contrast.positive)
    return decided


def predict_out_of_fold(evidence: ScoredSamples, seed: int) -> tuple[Predictions, pl.DataFrame]:
    """Each sample's outcome under thresholds from other programs, and those thresholds.

    As in G.4, one set of thresholds serves every model and task.
    """
    folds = grouped_folds(evidence.programs(), seed)
    predicted = np.empty_like(evidence.outcome)
    rows: list[Row] = [] if folds or not len(predicted) else [{"note": ONE_PROGRAM}]
    for fold, (train, test) in enumerate(folds):
        found = {name: _threshold(evidence, name, train) for name in BRANCHES}
        predicted[test] = decide(
            {name: evidence.score(name)[test] for name in BRANCHES},
            {name: row.get("threshold") for name, row in found.items()},
        )
        rows += [{"fold": fold, "score": name} | row for name, row in found.items()]
    columns = {"fold": int, "score": str, "threshold": float, "n_train": int, "note": str}
    return predicted if folds else None, frame_of(rows, columns)


def class_table(evidence: ScoredSamples, predicted: Predictions) -> pl.DataFrame:
    """Table 32. A class's `share` is the precision that guessing would get."""
    rows = [
        scope.key | row
        for scope in evidence.scopes
        for row in _by_class(
            evidence.outcome[scope.rows], None if predicted is None else predicted[scope.rows]
        )
    ]
    columns = {
        **dict.fromkeys(["model", "task", "outcome"], str),
        **dict.fromkeys(["support", "n_predicted"], int),
        **dict.fromkeys(["share", "precision", "recall", "f1"], float),
        "note": str,
    }
    return frame_of(rows, columns)


def accuracy_table(
    evidence: ScoredSamples, predicted: Predictions, bootstrap: Bootstrap
) -> pl.DataFrame:
    """Table 32's last row and §3.4's agreement, each beside always guessing the commonest class."""
    programs = evidence.programs()
    has_fjc = np.isin(evidence.outcome, [RESOLVED, OVERPROCESSED])
    detectors = {
        "five_class_rule": (evidence.outcome, predicted),
        "fjc_exists": (has_fjc, evidence.score("predicts_fjc")),
    }
    rows = []
    for scope in evidence.scopes:
        for name, (truth, guess) in detectors.items():
            row = scope.key | {"detector": name, "n": len(truth[scope.rows])}
            if guess is None:
                rows.append(row | {"note": ONE_PROGRAM})
                continue
            parts = truth[scope.rows], guess[scope.rows], programs[scope.rows]
            rows.append(row | _accuracy(*parts, bootstrap))
    columns = {
        **dict.fromkeys(["model", "task", "detector"], str),
        "n": int,
        **dict.fromkeys(["accuracy", "low", "high", "majority"], float),
        **dict.fromkeys(["excess", "excess_low", "excess_high", "kappa"], float),
        "note": str,
    }
    return frame_of(rows, columns)


def _threshold(evidence: ScoredSamples, name: str, train: Ints) -> Row:
    contrast = DETECTORS[name]
    sides = contrast.sides(evidence.outcome[train])
    used = sides != 0
    row: Row = {"n_train": int(used.sum())}
    if lacking := contrast.lacking(sides):
        return row | {"note": f"branch not used: {lacking} in the other folds"}
    high = sides[used] == contrast.direction
    row["threshold"] = youden_threshold(evidence.score(name)[train][used], high)
    if row["threshold"] is None:
        row["note"] = "branch not used: no threshold beats chance"
    return row


def _by_class(truth: NDArray[np.int8], predicted: Predictions) -> Iterator[Row]:
    classes = np.arange(len(OUTCOMES))
    support = np.bincount(truth, minlength=len(classes))
    rows = [
        {"outcome": name, "support": int(count), "share": count / len(truth)}
        for name, count in zip(OUTCOMES, support, strict=True)
    ]
    if predicted is None:
        yield from (row | {"note": ONE_PROGRAM} for row in rows)
        return
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, labels=classes, average=None, zero_division=np.nan
    )
    for index, row in enumerate(rows):
        row |= {"n_predicted": int((predicted == index).sum()), "precision": precision[index]}
        if not row["support"]:
            yield row | {"note": "no such samples"}
        else:
            note = None if row["n_predicted"] else "never predicted"
            yield row | {"recall": recall[index], "f1": f1[index], "note": note}


def _accuracy(
    truth: NDArray[Any], guess: NDArray[Any], programs: Ints, bootstrap: Bootstrap
) -> Row:
    right = (truth == guess).astype(float)
    majority = truth == np.bincount(truth).argmax()
    value, low, high = bootstrap.mean(np.column_stack([right, right - majority]), programs)
    row = {"accuracy": value[0], "low": low[0], "high": high[0], "majority": majority.mean()}
    row |= {"excess": value[1], "excess_low": low[1], "excess_high": high[1]}
    notes = ["no interval: one program"] if np.isnan(low[0]) else []
    if majority.all():
        notes.append("no kappa: every sample is of one class")
    else:
        row["kappa"] = cohen_kappa_score(truth, guess)
    return row | {"note": "; ".join(notes) or None}
