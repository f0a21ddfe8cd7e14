"""A verdict on each claim, and the layer from which each lens beats its null."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import polars as pl

from brewlens.analysis.baselines import baseline_predictions
from brewlens.analysis.causal.effects import contrasts
from brewlens.analysis.causal.skipped import RECORDING, skipped_tasks
from brewlens.analysis.findings.evidence import Evidence
from brewlens.analysis.findings.next_steps import Supply
from brewlens.analysis.findings.table import findings_tables
from brewlens.causal.budget import Coverage
from brewlens.causal.catalogue import ABLATIONS, INJECTIONS
from brewlens.causal.intervention import Intervention
from brewlens.causal.twins import TRANSPLANT, UNROLLED
from brewlens.core.reasoning import WRITTEN
from brewlens.core.settings import FindingsSettings, ForModels, Grids, OutcomeSettings, Run
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import Trajectories, read_trajectories
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.stages.with_lenses import with_lenses
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Based(TypedDict):
    name: str
    base: str | None


class _Causal(ForModels, Grids):
    rewrite: ForModels


class _Settings(Run):
    outcomes: OutcomeSettings
    findings: FindingsSettings
    described: list[_Based]
    causal: _Causal
    counterfactuals: ForModels
    generated: list[str]
    twins: bool


def findings(results: Results, settings: _Settings) -> Frames:
    """`causal`, `causal.rewrite` and `counterfactuals` name the models that have those claims."""
    models: dict[str, list[str]] = {}
    for model, task in with_lenses(results, settings["models"], settings["tasks"]):
        models.setdefault(task, []).append(model)
    return findings_tables(
        (_evidence(results, settings, task, own) for task, own in models.items()),
        Criteria(**settings["outcomes"]),
        settings["findings"],
    )


def _evidence(
    results: Results, settings: _Settings, task: str, models: list[str]
) -> list[Evidence]:
    examples = results.examples(task)
    traced = [read_trajectories(results, model, task, lenses=LENS_NAMES) for model in models]
    in_answer_set = examples.filter(~pl.col("residual"))
    sizes = in_answer_set["answer"].unique_counts().to_numpy()
    bases = {m["name"]: m["base"] for m in settings["described"] if m["base"] in models}
    shared = None if traced[0].task.reasoning else _controls(results, traced[0], examples)
    drawn = in_answer_set["config"].unique_counts()
    per_config = int(drawn[0]) if task in settings["generated"] else None
    return [
        Evidence(
            each,
            each.samples.select("id").join(
                _after_reasoning(results, each) if shared is None else shared,
                on="id",
                maintain_order="left",
            ),
            sizes.astype(np.int64),
            bases.get(each.model),
            None if each.has_csd.any() else _csd_note(results, each),
            dict(_interventions(results, settings, each.model, task)),
            _pairs(results, settings, each.model, task),
            _skipped(results, settings, each.model, task),
            Supply(examples.height, per_config, _coverage(results, settings, each.model, task)),
        )
        for each in traced
    ]


def _controls(results: Results, traced: Trajectories, examples: pl.DataFrame) -> pl.DataFrame:
    """The folds, and baselines with the probe's classes, which older results have to refit."""
    task, folds = traced.task, results.read(layout.FOLDS, task=traced.task.name)
    stored = results.read(layout.BASELINES) if results.has(layout.BASELINES) else folds
    if "classes" in stored.columns:
        return folds.join(stored.filter(task=task.name), on="id")
    residual_class = traced.probe.shape[2] > task.n_choices
    return folds.join(baseline_predictions(task, examples, folds, residual_class), on="id")


def _after_reasoning(results: Results, traced: Trajectories) -> pl.DataFrame:
    """The folds, and baselines that also read the reasoning, which may give the answer away."""
    task, folds = traced.task, results.read(layout.FOLDS, task=traced.task.name)
    read = pl.concat_str("prompt", WRITTEN, separator="\n")
    examples = results.examples(task.name, traced.model).with_columns(read)
    residual_class = traced.probe.shape[2] > task.n_choices
    return folds.join(baseline_predictions(task, examples, folds, residual_class), on="id")


def _csd_note(results: Results, traced: Trajectories) -> str | None:
    return results.provenance(layout.DECODED, model=traced.model, task=traced.task.name).get("note")


def _skipped(results: Results, settings: _Settings, model: str, task: str) -> str | None:
    """Why this task's experiments were not run, if they were not, as the end of a sentence."""
    reasons = skipped_tasks(results, model, [task])
    if _has_pairs(results, settings, model):
        reasons |= results.provenance(layout.HANDOVER, model=model).get("skipped", {})
    reason = reasons.get(task)
    return reason and reason.removeprefix(f"Not run on {task}: ").rstrip(".")


def _has_pairs(results: Results, settings: _Settings, model: str) -> bool:
    asked = model in settings["counterfactuals"]["models"]
    return asked and results.has(layout.HANDOVER, model=model)


def _pairs(results: Results, settings: _Settings, model: str, task: str) -> pl.DataFrame | None:
    if _has_pairs(results, settings, model):
        return results.read(layout.HANDOVER, model=model).filter(task=task)
    return None


def _interventions(
    results: Results, settings: _Settings, model: str, task: str
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The contrasts of each intervention that was run on this model, by the name of its claim."""
    causal, files = settings["causal"], dict[Intervention, str]()
    if model in causal["models"]:
        files |= dict.fromkeys(INJECTIONS, layout.TRIALS)
        if settings["twins"] and task == UNROLLED and results.has(layout.TRANSPLANT, model=model):
            files[TRANSPLANT] = layout.TRANSPLANT
    if model in causal["rewrite"]["models"]:
        files |= dict.fromkeys(ABLATIONS, layout.TASK_TRIALS)
    for each, path in files.items():
        rows = results.read(path, model=model, task=task, experiment=each.experiment)
        yield each.name, contrasts(each, rows.filter(task=task), causal)


def _coverage(results: Results, settings: _Settings, model: str, task: str) -> dict[str, Coverage]:
    """How many samples each claim could use, and got. Results of older versions recorded none."""
    causal, files = settings["causal"], []
    if model in (*causal["models"], *causal["rewrite"]["models"]):
        files.append(layout.TASK_TRIALS.format(model=model, task=task, experiment=RECORDING))
    if model in causal["models"] and settings["twins"]:
        files.append(layout.TRANSPLANT)
    if model in settings["counterfactuals"]["models"]:
        files.append(layout.HANDOVER)
    records = (results.provenance(f, model=model) for f in files if results.has(f, model=model))
    return {
        claim: Coverage(*counts)
        for record in records
        for claim, counts in record.get("coverage", {}).get(task, {}).items()
    }


FINDINGS = Stage(
    findings,
    _Settings,
    [
        Table("findings", Section.SUMMARY, "Findings"),
        Table("lens_onsets", Section.LENSES, "Each lens's onset and loss on a whole task"),
        Table("lens_bands", Section.LENSES, "Each lens over its null, by layer"),
    ],
)
