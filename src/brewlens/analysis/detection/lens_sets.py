"""Leave one lens out (G.5, Table 33): the same classifier on each lens's features."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from brewlens.analysis.columns import frame_of
from brewlens.analysis.detection.contrasts import CSD_FEATURES, FEATURES, PROBE_FEATURES
from brewlens.analysis.detection.evidence import Row, ScoredSamples
from brewlens.analysis.detection.nulls import shuffled_within
from brewlens.analysis.detection.roc import auc_with_interval
from brewlens.analysis.detection.rule import ONE_PROGRAM
from brewlens.analysis.held_out import grouped_folds
from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.core.task import POOLED
from brewlens.outcomes.taxonomy import NO_BREWING, RESOLVED

#: `shuffled` is the control: every feature, and outcomes permuted within model and task.
LENS_SETS = {
    "dual": list(FEATURES),
    "probe_only": list(PROBE_FEATURES),
    "csd_only": list(CSD_FEATURES),
    "shuffled": list(FEATURES),
}
_COLUMNS = {
    **dict.fromkeys(["model", "task", "lens_set"], str),
    **dict.fromkeys(["n_features", "n", "n_folds"], int),
    "held_out": str,
    **dict.fromkeys(["resolved_auc", "low", "high", "resolved_auc_delta_vs_dual"], float),
    **dict.fromkeys(["balanced_accuracy", "balanced_chance", "macro_f1"], float),
    "note": str,
    "mean_auc": float,
}

Folds = list[tuple[Ints, Ints]]


def lens_table(evidence: ScoredSamples, seed: int) -> pl.DataFrame:
    """A row per lens set, for each model and for all models together."""
    runs, programs = evidence.runs(), evidence.programs()
    (shuffled,) = shuffled_within(evidence.outcome, runs, 1, np.random.default_rng(seed))
    table: list[Row] = []
    for scope in (scope for scope in evidence.scopes if scope.task == POOLED):
        rows = scope.rows
        held_out, folds = "model and task", grouped_folds(runs[rows], seed)
        if not folds:
            held_out, folds = "program", grouped_folds(programs[rows], seed)
        found: dict[str, Row] = {}
        for name, columns in LENS_SETS.items():
            features = evidence.scores[rows].select(columns).to_numpy(order="c")
            outcome = (shuffled if name == "shuffled" else evidence.outcome)[rows]
            row = scope.key | {"lens_set": name, "n_features": len(columns), "n": len(outcome)}
            row |= {"n_folds": len(folds), "held_out": held_out}
            found[name] = row | _evaluate(features, outcome, folds, programs[rows], runs[rows])
        dual = found["dual"].get("resolved_auc")
        for row in found.values():
            if dual is not None and "resolved_auc" in row:
                row["resolved_auc_delta_vs_dual"] = row["resolved_auc"] - dual
            elif row["note"] is None:
                row["note"] = "no difference: the dual row has no AUC"
        table += found.values()
    return frame_of(table, _COLUMNS)


def _evaluate(
    features: Doubles, outcome: NDArray[np.int8], folds: Folds, programs: Ints, runs: Ints
) -> Row:
    if not folds:
        return {"note": ONE_PROGRAM}
    binary = _resolved(features, outcome == RESOLVED, folds, programs, runs)
    classes = _four_classes(features, outcome, folds)
    notes = [part["note"] for part in (binary, classes) if "note" in part]
    return binary | classes | {"note": "; ".join(notes) or None}


def _resolved(features: Doubles, resolved: Bools, folds: Folds, programs: Ints, runs: Ints) -> Row:
    if not _trainable(resolved, folds):
        return {"note": "no AUC: a training fold has no resolved samples, or no others"}
    scores = np.empty(len(resolved))
    for train, test in folds:
        scores[test] = _fit(features[train], resolved[train]).decision_function(features[test])
    found = auc_with_interval(scores, resolved, programs)
    # The pooled AUC also ranks one fold's tasks against another's, which can push it below chance.
    mixed = [own for run in np.unique(runs) if len(np.unique(resolved[own := runs == run])) > 1]
    if mixed:
        found["mean_auc"] = np.mean([roc_auc_score(resolved[own], scores[own]) for own in mixed])
    else:
        found["note"] = "no mean: no model and task has both classes"
    return {"resolved_auc": found.pop("auc")} | found


def _four_classes(features: Doubles, outcome: NDArray[np.int8], folds: Folds) -> Row:
    brewing = outcome != NO_BREWING
    folds = [(train[brewing[train]], test[brewing[test]]) for train, test in folds]
    if not _trainable(outcome, folds):
        return {"note": "no four-class scores: a training fold has under two of the classes"}
    predicted = np.empty_like(outcome)
    for train, test in folds:
        if len(test):
            predicted[test] = _fit(features[train], outcome[train]).predict(features[test])
    truth, predicted = outcome[brewing], predicted[brewing]
    present = np.unique(truth)
    return {
        "balanced_accuracy": recall_score(truth, predicted, labels=present, average="macro"),
        "balanced_chance": 1 / len(present),
        "macro_f1": f1_score(truth, predicted, labels=present, average="macro"),
    }


def _trainable(labels: NDArray[np.int8] | Bools, folds: Folds) -> bool:
    return all(len(np.unique(labels[train])) > 1 for train, _ in folds)


def _fit(features: Doubles, labels: NDArray[np.int8] | Bools) -> Pipeline:
    # With many rows and few features, Newton steps are several times quicker than L-BFGS.
    classifier = LogisticRegression(solver="newton-cholesky")
    return make_pipeline(StandardScaler(), classifier).fit(features, labels)
