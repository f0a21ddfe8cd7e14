"""What the explorer shows, as plain data. One model and task is in memory at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from brewlens.causal import selection
from brewlens.outcomes.scores import detection_scores
from brewlens.outcomes.taxonomy import Criteria, tail_window
from brewlens.outcomes.trajectories import LENSES, Trajectories, read_trajectories
from brewlens.report.explorer.subset import KEY, stratified
from brewlens.storage import layout, parquet
from brewlens.storage.lens_files import positions
from brewlens.storage.parquet import File
from brewlens.storage.results import Results

Record = dict[str, Any]

_LABELS = [*KEY, "outcome", "config", "answer", "output", "correct"]
_LABELS += ["fpcl", "fjc", "tail_confidence"]
_CONDITION = ["target", "source_layer", "layer", "mode", "alpha"]
_SCORES = ("rho", "mu", "omega", "s_hat")


def content(
    results: Results, causal_models: Sequence[str], limit: int, criteria: Criteria
) -> Record:
    """`causal_models` are those whose interventions this run has."""
    scored = results.read(layout.OUTCOMES, _LABELS)
    labels = scored.drop_nulls("outcome")
    interventions = {
        (model, name): results.file(layout.TRIALS, model=model, experiment=name)
        for model in causal_models
        for name in layout.INTERVENTIONS
    }
    tried = (_intervened(model, path) for (model, _), path in interventions.items())
    intervened = pl.concat([labels.select(KEY).clear(), *tried])
    chosen = stratified(labels, intervened, limit)
    trials = _trials(interventions, chosen)
    samples, tasks, tails = [], {}, {}
    for (model, task), rows in chosen.group_by("model", "task", maintain_order=True):
        traced = read_trajectories(results, model, task)
        spec = traced.task
        tasks[task] = {
            "title": spec.title,
            "answers": spec.answers,
            "dimensions": [[name, list(map(str, of))] for name, of in spec.dimensions.items()],
        }
        tails[model] = tail_window(traced.n_layers, criteria.tail_fraction).start
        for sample in _samples(traced, rows, results):
            samples.append(sample | {"trials": trials.get((model, task, sample["id"]), {})})
    return {
        "samples": samples,
        "tasks": tasks,
        "tail_start": tails,
        "misresolved_confidence": criteria.misresolved_confidence,
        "total": labels.height,
        "unlabelled": scored.height - labels.height,
        "causal_models": sorted(causal_models),
    }


def _samples(traced: Trajectories, labels: pl.DataFrame, results: Results) -> Iterator[Record]:
    source = results.file(layout.PROBE, model=traced.model, task=traced.task.name)
    rows = positions(labels["id"], traced.samples["id"], source)
    lenses = {name: getattr(traced, name)[rows] for name in LENSES}
    scores = detection_scores(lenses["probe"], lenses["csd"], len(traced.task.answers))
    for i, (label, example) in enumerate(
        zip(labels.to_dicts(), traced.samples[rows].to_dicts(), strict=True)
    ):
        yield label | {
            "prompt": example["prompt"],
            "levels": [str(example[name]) for name in traced.task.dimensions],
            "scores": {name: float(scores[name][i]) for name in _SCORES},
            "lenses": {
                # Rounding keeps the page small but makes ties, so the argmax is taken before it.
                name: {
                    "per_mille": np.rint(probs[i].T * 1000).astype(int).tolist(),
                    "top": probs[i].argmax(axis=1).tolist(),
                }
                for name, probs in lenses.items()
            },
        }


def _batches(model: str, path: File, columns: list[str]) -> Iterator[pl.DataFrame]:
    """The rows of each sample's true answer."""
    with parquet.reader(path) as file:
        for batch in file.iter_batches(columns=["task", "id", "arm", *columns]):
            own = pl.DataFrame(batch).filter(~pl.col("arm").is_in(list(selection.ARMS.values())))
            yield own.select(pl.lit(model).alias("model"), pl.all())


def _intervened(model: str, path: File) -> pl.DataFrame:
    empty = pl.DataFrame(schema=dict.fromkeys(KEY, pl.String))
    return pl.concat([empty, *(batch.select(KEY).unique() for batch in _batches(model, path, []))])


def _trials(
    paths: Mapping[tuple[str, str], File], chosen: pl.DataFrame
) -> dict[tuple[str, str, str], dict[str, list[Record]]]:
    """By sample and experiment: one record per condition, with each arm's result."""
    found: dict[tuple[str, str, str], dict[str, list[Record]]] = defaultdict(dict)
    for (model, experiment), path in paths.items():
        conditions: dict[tuple[Any, ...], Record] = {}
        for batch in _batches(model, path, [*_CONDITION, "prediction", "correct"]):
            for row in batch.join(chosen, on=KEY, how="semi", maintain_order="left").to_dicts():
                sample = row["model"], row["task"], row["id"]
                key = (*sample, row["target"], row["mode"], row["alpha"])
                if key not in conditions:
                    conditions[key] = {name: row[name] for name in _CONDITION} | {"arms": {}}
                    found[sample].setdefault(experiment, []).append(conditions[key])
                conditions[key]["arms"][row["arm"]] = [row["prediction"], row["correct"]]
    return found
