"""What the explorer shows, as plain data. One model and task is in memory at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from brewlens.outcomes.causes import causes
from brewlens.outcomes.scores import detection_scores
from brewlens.outcomes.taxonomy import Criteria, tail_window
from brewlens.outcomes.trajectories import LENSES, Trajectories, read_trajectories
from brewlens.report.explorer import pairs
from brewlens.report.explorer.subset import KEY, subset
from brewlens.report.explorer.trials import Record, intervened, trials
from brewlens.storage import layout
from brewlens.storage.lens_files import positions
from brewlens.storage.results import Results

_LABELS = [*KEY, "outcome", "config", "answer", "output", "correct"]
_LABELS += ["fpcl", "fjc", "tail_confidence"]
_SCORES = ("rho", "mu", "omega", "s_hat")


def content(
    results: Results,
    causal_models: Sequence[str],
    limit: int,
    criteria: Criteria,
    paired_models: Sequence[str] = (),
) -> Record:
    """This run has interventions for `causal_models`, and counterfactuals for `paired_models`."""
    scored = results.read(layout.OUTCOMES, _LABELS)
    labels = _with_pair(results, scored.drop_nulls("outcome"))
    interventions = {
        (model, name): results.file(layout.TRIALS, model=model, experiment=name)
        for model in causal_models
        for name in layout.INTERVENTIONS
    }
    none = labels.select(KEY).clear()
    tried = (intervened(model, path) for (model, _), path in interventions.items())
    paired = (
        results.read(layout.HANDOVER, ["task", "id"], model=model).with_columns(model=pl.lit(model))
        for model in paired_models
    )
    favoured = [pl.concat([none, *frames], how="diagonal") for frames in (paired, tried)]
    chosen = subset(labels, favoured, limit)
    edits = trials(interventions, chosen)
    samples, tasks, tails = [], {}, {}
    for (model, task), rows in chosen.group_by("model", "task", maintain_order=True):
        traced = read_trajectories(results, model, task)
        if task not in tasks:
            ids = chosen.filter(task=task)["id"]
            twins = pairs.counterfactuals(results, task, ids) if paired_models else {}
            tasks[task] = _task(traced) | {"counterfactuals": twins}
        tails[model] = tail_window(traced.n_layers, criteria.tail_fraction).start
        patched = pairs.patched(results, model, task) if model in paired_models else {}
        for sample in _samples(traced, rows, results, criteria):
            own = edits.get((model, task, sample["id"]), {})
            samples.append(sample | {"trials": own, "patched": patched.get(sample["id"], {})})
    return {
        "samples": samples,
        "tasks": tasks,
        "tail_start": tails,
        "criteria": asdict(criteria),
        "total": labels.height,
        "unlabelled": scored.height - labels.height,
        "causal_models": sorted(causal_models),
    }


def score_cuts(thresholds: pl.DataFrame) -> dict[str, list[float]]:
    """The lowest and highest cut of each score over the folds, from `detection_thresholds`."""
    found = thresholds.filter(pl.col("threshold").is_finite()).group_by("score")
    ranges = found.agg(low=pl.min("threshold"), high=pl.max("threshold")).sort("score")
    return {score: [low, high] for score, low, high in ranges.rows()}


def _with_pair(results: Results, labels: pl.DataFrame) -> pl.DataFrame:
    named = pl.concat(
        results.read(layout.EXAMPLES, ["id", "pair"], task=task).with_columns(task=pl.lit(task))
        for task in labels["task"].unique()
    )
    return labels.join(named, on=["task", "id"], how="left", maintain_order="left")


def _task(traced: Trajectories) -> Record:
    spec = traced.task
    dimensions = [[name, list(map(str, levels))] for name, levels in spec.dimensions.items()]
    return {"title": spec.title, "answers": spec.answers, "dimensions": dimensions}


def _samples(
    traced: Trajectories, labels: pl.DataFrame, results: Results, criteria: Criteria
) -> Iterator[Record]:
    source = results.file(layout.PROBE, model=traced.model, task=traced.task.name)
    rows = positions(labels["id"], traced.samples["id"], source)
    # Older results do not store the causes.
    labels = labels.hstack(causes(traced, criteria)[rows])
    lenses = {name: getattr(traced, name)[rows] for name in LENSES}
    n_answers = len(traced.task.answers)
    scores = detection_scores(lenses["probe"], lenses["csd"], n_answers)
    tail = lenses["csd"][:, tail_window(traced.n_layers, criteria.tail_fraction), :n_answers]
    for i, (label, example) in enumerate(
        zip(labels.to_dicts(), traced.samples[rows].to_dicts(), strict=True)
    ):
        yield label | {
            "prompt": example["prompt"],
            "levels": [str(example[name]) for name in traced.task.dimensions],
            "scores": {name: float(scores[name][i]) for name in _SCORES},
            "tail_answer": int(tail[i].mean(axis=0).argmax()),
            "lenses": {
                # Rounding keeps the page small but makes ties, so the argmax is taken before it.
                name: {
                    "per_mille": np.rint(probs[i].T * 1000).astype(int).tolist(),
                    "top": probs[i].argmax(axis=1).tolist(),
                }
                for name, probs in lenses.items()
            },
        }
