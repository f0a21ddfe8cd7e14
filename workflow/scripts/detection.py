"""Score every sample without its answer, then measure how well the scores find the outcomes."""

import polars as pl

from brewlens.analysis.detection import contrasts, lens_sets, nulls, rule, separation
from brewlens.analysis.detection.evidence import gather
from brewlens.analysis.intervals import Bootstrap
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.workflow.job import RESULTS, Job, run


def main(job: Job) -> None:
    settings, provenance = job.settings, job.provenance()
    statistics, seed = settings["statistics"], settings["statistics"]["seed"]
    runs = (read_trajectories(RESULTS, m, t) for m in settings["models"] for t in settings["tasks"])
    evidence = gather(runs, Criteria(**settings["outcomes"]))
    predicted, thresholds = rule.predict_out_of_fold(evidence, seed)
    chance = nulls.null_table(evidence, statistics["permutations"], seed)
    results = {
        "signals": evidence.signals,
        "features": separation.auc_table(evidence, contrasts.FEATURES),
        "auc": nulls.with_nulls(separation.auc_table(evidence, contrasts.DETECTORS), chance),
        "nulls": chance,
        "thresholds": thresholds,
        "rule": rule.class_table(evidence, predicted),
        "accuracy": rule.accuracy_table(
            evidence, predicted, Bootstrap(statistics["resamples"], seed)
        ),
        "lenses": lens_sets.lens_table(evidence, seed),
    }
    for name, frame in results.items():
        write_table(frame, job.output(f"detection_{name}"), provenance)
    named = pl.lit(None, pl.String) if predicted is None else pl.Series(OUTCOMES).gather(predicted)
    parquet.write(evidence.scores.with_columns(predicted=named), job.output("scores"), provenance)


run(main)
