"""What the explorer shows, as plain data. One model and task is in memory at a time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from brewlens.causal.catalogue import INJECTIONS
from brewlens.core.chats import is_chat
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.causes import causes
from brewlens.outcomes.details import favourite_tokens
from brewlens.outcomes.scores import scorable, signals_and_scores, why_no_scores
from brewlens.outcomes.taxonomy import Criteria, tail_window
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.report.explorer import pairs
from brewlens.report.explorer.lenses import lens_record
from brewlens.report.explorer.subset import KEY, subset
from brewlens.report.explorer.trials import Record, intervened, trials
from brewlens.storage import layout
from brewlens.storage.lens_files import positions
from brewlens.storage.results import Results

_LABELS = [*KEY, "outcome", "config", "answer", "output", "correct"]
_LABELS += ["fpcl", "fjc", "csd_onset", "tail_confidence"]
_SCORES = ("rho", "mu", "omega", "s_hat")
#: For a prompt that is its own CSD target, as facts often are. With fixed answers it is left out.
NO_OUTCOME = "no_outcome"


def content(
    results: Results,
    causal_models: Sequence[str],
    limit: int,
    criteria: Criteria,
    paired_models: Sequence[str] = (),
) -> Record:
    """This run has interventions for `causal_models`, and counterfactuals for `paired_models`."""
    scored = results.read(layout.OUTCOMES, _LABELS)
    shown = pl.col("outcome").is_not_null() | pl.col("task").is_in(always_shown(results))
    labels = _with_pair(
        results, scored.filter(shown).with_columns(pl.col("outcome").fill_null(NO_OUTCOME))
    )
    interventions = {
        (model, name): results.file(layout.TRIALS, model=model, experiment=name)
        for model in causal_models
        for name in (injection.name for injection in INJECTIONS)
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
        traced = read_trajectories(results, model, task, lenses=LENS_NAMES)
        if task not in tasks:
            ids = chosen.filter(task=task)["id"]
            twins = pairs.counterfactuals(results, task, ids) if paired_models else {}
            tasks[task] = _task(traced) | {"counterfactuals": twins}
        tails[model] = tail_window(traced.n_layers, criteria.tail_fraction).start
        patched = pairs.patched(results, model, task) if model in paired_models else {}
        written = _reasonings(results, traced, rows["id"])
        for sample in _samples(traced, rows, results, criteria):
            sample |= written.get(sample["id"], {})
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


def always_shown(results: Results) -> list[str]:
    """The tasks whose samples the page shows even without an outcome."""
    tasks = results.read(layout.OUTCOMES, ["task"])["task"].unique()
    return [task for task in tasks if not results.task(task).fixed]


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


def _reasonings(results: Results, traced: Trajectories, ids: pl.Series) -> dict[str, Record]:
    """By id, what the model wrote before its answer, and whether that hit the limit."""
    if traced.task.reasoning is None:
        return {}
    stored = results.read(layout.REASONING, model=traced.model, task=traced.task.name)
    shown = stored.filter(pl.col("id").is_in(ids.to_list())).select("id", "reasoning", "cut_off")
    return {row["id"]: row for row in shown.to_dicts()}


def _task(traced: Trajectories) -> Record:
    spec = traced.task
    return {
        "title": spec.title,
        "answers": spec.answers,
        "dimensions": [[name, list(map(str, levels))] for name, levels in spec.dimensions.items()],
        "open": spec.kind.open,
        "chat": spec.chat and asdict(spec.chat),
        "reasoning": spec.reasoning and asdict(spec.reasoning),
    }


def _samples(
    traced: Trajectories, labels: pl.DataFrame, results: Results, criteria: Criteria
) -> Iterator[Record]:
    source = results.file(layout.PROBE, model=traced.model, task=traced.task.name)
    kept = np.isin(
        np.arange(traced.samples.height), positions(labels["id"], traced.samples["id"], source)
    )
    task, traced = traced.task, traced.only(kept)
    rows = positions(labels["id"], traced.samples["id"], source)
    # Older results do not store the causes.
    labels = labels.hstack(causes(traced, criteria)[rows])
    examples, choices, unscored = (
        traced.samples.to_dicts(),
        task.choices(traced.samples),
        why_no_scores(traced),
    )
    scores = {} if unscored else signals_and_scores(scorable(traced))[1]
    scored_row, tails = traced.has_csd.cumsum() - 1, _tail_answers(traced, criteria)
    for row, label in zip(rows, labels.to_dicts(), strict=True):
        example, has_csd = examples[row], traced.has_csd[row]
        sample = label | {
            "prompt": example["prompt"],
            "levels": [str(example[name]) for name in task.dimensions],
            "scores": {n: float(scores[n][scored_row[row]]) for n in _SCORES if scores and has_csd},
            "tail_answer": tails[row],
            "lenses": {
                name: lens_record(
                    probs[row],
                    {key: array[row] for key, array in traced.details.get(name, {}).items()},
                    choices[row],
                    traced.labels[row],
                    task.kind.open,
                )
                for name, probs in traced.lenses.items()
                if has_csd or name != "csd"
            },
        }
        further = {
            "choices": choices[row] if task.kind.picks_choice else None,
            "messages": json.loads(chat) if is_chat(chat := str(example.get("messages"))) else None,
            "no_probe": traced.no_probe,
            "no_scores": unscored if has_csd else "the scores need CSD",
            "unserved": not traced.single_tokens,
        }
        yield sample | {key: value for key, value in further.items() if value}


def _tail_answers(traced: Trajectories, criteria: Criteria) -> Sequence[str | None]:
    """What CSD favours in the tail window."""
    tail = tail_window(traced.n_layers, criteria.tail_fraction)
    if traced.task.kind.open:
        return favourite_tokens(traced.details["csd"], tail)[0]
    means = traced.csd[:, tail, : traced.task.n_choices].mean(axis=1)
    return traced.task.texts_of(traced.samples, means.argmax(axis=1))
