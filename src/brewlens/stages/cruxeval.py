"""CRUXEval-O's scores, and how they rank the models beside the Resolved share."""

from typing import TypedDict

import polars as pl

from brewlens.analysis.comparison.cruxeval import against_resolved
from brewlens.benchmark.cruxeval.scores import accuracy, graded
from brewlens.core.config import CRUXEVAL_TASK
from brewlens.core.settings import ForModels, Named, Settings
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _ScoreSettings(ForModels):
    extra_models: list[Named]


class _Lenses(TypedDict):
    lenses: bool


class _RankingSettings(TypedDict):
    cruxeval: _Lenses


def cruxeval_scores(results: Results, settings: _ScoreSettings) -> Frames:
    models = [*settings["models"], *(entry["name"] for entry in settings["extra_models"])]
    answers = graded(pl.concat(results.read(layout.CRUXEVAL_COMPLETIONS, model=m) for m in models))
    template = pl.lit(results.provenance(layout.CRUXEVAL_ITEMS)["template"])
    table = accuracy(answers).with_columns(template=template)
    return {layout.CRUXEVAL_ANSWERS: answers, "cruxeval_accuracy": table}


def cruxeval_ranking(results: Results, settings: _RankingSettings) -> Frames:
    outcomes = results.read(layout.OUTCOMES, ["model", "task", "outcome"])
    if settings["cruxeval"]["lenses"]:  # It is the outside check, so it is no part of the share.
        outcomes = outcomes.filter(pl.col("task") != CRUXEVAL_TASK)
    return {"cruxeval_ranking": against_resolved(results.table("cruxeval_accuracy"), outcomes)}


def _enabled(settings: Settings) -> bool:
    return settings["cruxeval"]["enabled"]


CRUXEVAL_SCORES = Stage(
    cruxeval_scores,
    _ScoreSettings,
    [Table("cruxeval_accuracy", Section.CRUXEVAL, "Accuracy", [59])],
    [layout.CRUXEVAL_ANSWERS],
    _enabled,
)
CRUXEVAL_RANKING = Stage(
    cruxeval_ranking,
    _RankingSettings,
    [
        Table(
            "cruxeval_ranking",
            Section.CRUXEVAL,
            "Accuracy against Resolved",
            why_empty="No model has both a CRUXEval-O score and outcomes.",
        )
    ],
    applies=_enabled,
)
