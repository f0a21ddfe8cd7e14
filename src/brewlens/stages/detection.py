"""Every sample scored without its answer, and how well the scores find the outcomes."""

from itertools import product

import polars as pl

from brewlens.analysis.detection import contrasts, lens_sets, nulls, rule, separation
from brewlens.analysis.detection.evidence import gather, with_left_out
from brewlens.analysis.intervals import Bootstrap
from brewlens.core.settings import OutcomeSettings, Run, StatisticsSettings
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.stage import OR_NO_CSD, Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Run):
    outcomes: OutcomeSettings
    statistics: StatisticsSettings


def detection(results: Results, settings: _Settings) -> Frames:
    statistics, seed = settings["statistics"], settings["statistics"]["seed"]
    pairs = product(settings["models"], settings["tasks"])
    runs = (read_trajectories(results, model, task) for model, task in pairs)
    evidence = gather(runs, Criteria(**settings["outcomes"]))
    predicted, thresholds = rule.predict_out_of_fold(evidence, seed)
    chance = nulls.null_table(evidence, statistics["permutations"], seed)
    detectors = separation.auc_table(evidence, contrasts.DETECTORS)
    named = pl.lit(None, pl.String) if predicted is None else pl.Series(OUTCOMES).gather(predicted)
    return {
        "detection_signals": evidence.signals,
        "detection_features": separation.auc_table(evidence, contrasts.FEATURES),
        "detection_auc": with_left_out(nulls.with_nulls(detectors, chance), evidence),
        "detection_nulls": chance,
        "detection_thresholds": thresholds,
        "detection_rule": rule.class_table(evidence, predicted),
        "detection_accuracy": rule.accuracy_table(evidence, predicted, Bootstrap.of(statistics)),
        "detection_lenses": lens_sets.lens_table(evidence, seed),
        layout.DETECTION: evidence.scores.with_columns(predicted=named),
    }


_UNSCORED = f"No task has both probes and a list of choices (see detection_auc), {OR_NO_CSD}."
DETECTION = Stage(
    detection,
    _Settings,
    [
        Table(f"detection_{name}", Section.DETECTION, title, paper, _UNSCORED)
        for name, title, paper in (
            ("signals", "Layer signals", []),
            ("features", "Single features", [26, 27, 28]),
            ("auc", "Detectors", [29, 30, 31]),
            ("nulls", "Permutation nulls of the detectors", []),
            ("thresholds", "Thresholds of the five-class rule", []),
            ("rule", "Five-class rule by outcome", [32]),
            ("accuracy", "Accuracy and majority", [32]),
            ("lenses", "Leave one lens out", [33]),
        )
    ],
    [layout.DETECTION],
)
