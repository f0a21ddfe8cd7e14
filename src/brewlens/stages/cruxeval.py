"""CRUXEval-O's scores, and how they rank the models beside the Resolved share."""

from typing import TypedDict

import polars as pl
from scipy import stats

from brewlens.benchmark.cruxeval.scores import accuracy, graded
from brewlens.core.config import CRUXEVAL_TASK
from brewlens.core.settings import ForModels, Named, Settings
from brewlens.outcomes.shares import is_outcome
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


#: Two models are always perfectly correlated.
MIN_MODELS = 3


def against_resolved(accuracies: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """The models that have both measures, and Spearman's correlation across them on every row."""
    resolved = outcomes.group_by("model").agg(resolved=is_outcome("resolved").mean())
    both = accuracies.select("model", "accuracy").join(resolved, on="model", maintain_order="left")
    ranked = both.drop_nulls()
    rho = p = None
    varied = min(ranked["accuracy"].n_unique(), ranked["resolved"].n_unique()) > 1
    if ranked.height >= MIN_MODELS and varied:
        rho, p = _spearman(ranked["accuracy"], ranked["resolved"])
    return both.with_columns(
        n_models=pl.lit(ranked.height, pl.Int64),
        spearman_rho=pl.lit(rho, pl.Float64),
        spearman_p=pl.lit(p, pl.Float64),
    )


def _spearman(first: pl.Series, second: pl.Series) -> tuple[float, float]:
    """By permutation: the usual approximation gives p = 0 for three models in the same order."""
    method = stats.PermutationMethod(rng=0)
    test = stats.pearsonr(first.rank().to_numpy(), second.rank().to_numpy(), method=method)
    return float(test.statistic), float(test.pvalue)
