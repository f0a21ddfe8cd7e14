"""Every sample's ground-truth-free scores, beside the outcome that they are meant to detect."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.by_program import programs
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.grouping import row_codes
from brewlens.core.task import POOLED
from brewlens.outcomes.groups import Groups, logged_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.scores import (
    over_answers,
    overprocessing_scores,
    predicts_fjc,
    scorable,
    signals_and_scores,
    why_no_scores,
)
from brewlens.outcomes.shuffle import AnswerShuffle
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.outcomes.trajectories import Trajectories

Row = dict[str, Any]


@dataclass(frozen=True)
class Scope:
    """One model on one task, one model on "all" tasks, or "all" models on "all" tasks."""

    model: str
    task: str
    rows: slice

    @property
    def key(self) -> Row:
        return {"model": self.model, "task": self.task}


@dataclass(frozen=True)
class ScoredSamples:
    """The samples of all models and tasks. Arrays have one entry per row of `scores`."""

    #: model, task, id, config, program and outcome, then one column per score.
    scores: pl.DataFrame
    #: The mean of each layer signal, by model, task, outcome and layer.
    signals: pl.DataFrame
    #: Indices into OUTCOMES, and into the task's answers.
    outcome: NDArray[np.int8]
    answer: NDArray[np.int32]
    #: [n, answers]: the outcome that each sample would have, were that answer the true one.
    possible: NDArray[np.int8]
    #: From the widest scope to the narrowest.
    scopes: list[Scope]
    #: By model and task, in the order of the rows: the groups that answers are permuted within.
    groups: dict[tuple[str, str], Groups]
    #: By model and task, where rows have choices of their own: how their answers are shuffled.
    shuffles: dict[tuple[str, str], AnswerShuffle]
    #: The models and tasks that cannot be scored, and why.
    left_out: dict[tuple[str, str], str]

    def score(self, name: str) -> NDArray[Any]:
        return self.scores[name].to_numpy()

    def runs(self) -> Ints:
        return row_codes(self.scores, "model", "task")

    def programs(self) -> Ints:
        """A program is one unit, however many samples and models share it."""
        return programs(self.scores)


def gather(runs: Iterable[Trajectories], criteria: Criteria) -> ScoredSamples:
    """Score one model and task at a time. A model's tasks must follow each other."""
    frames, means, answers, possible = [], [], [], []
    groups, shuffles, left_out = {}, {}, {}
    for traced in map(scorable, runs):
        signals, blind = blind_scores(traced)
        verdicts = verdicts_of(traced, criteria).outcome.astype(np.int8)
        outcome = verdicts[np.arange(len(verdicts)), traced.labels]
        key = [pl.lit(traced.model).alias("model"), pl.lit(traced.task.name).alias("task")]
        named = pl.Series("outcome", OUTCOMES).gather(outcome)
        samples = traced.samples.select(*key, "id", "config", "program", named)
        frames.append(samples.hstack(pl.DataFrame(blind)))
        means.append(_means_by_outcome(signals, outcome).select(*key, pl.all()))
        answers.append(traced.labels.astype(np.int32))
        possible.append(verdicts)
        run, within = (traced.model, traced.task.name), logged_groups(traced.task, traced.samples)
        groups[run] = within._replace(name=within.described(traced.task))
        if reason := why_no_scores(traced):
            left_out[run] = reason
        elif not traced.task.fixed:
            shuffles[run] = AnswerShuffle.of(traced.task, traced.samples, within.codes)
    widest = max(table.shape[1] for table in possible)
    table = np.vstack([np.pad(part, ((0, 0), (0, widest - part.shape[1]))) for part in possible])
    scores, answer = pl.concat(frames, rechunk=True), np.concatenate(answers)
    outcome = table[np.arange(len(table)), answer]
    return ScoredSamples(
        scores,
        pl.concat(means),
        outcome,
        answer,
        table,
        _scopes(scores),
        groups,
        shuffles,
        left_out,
    )


def blind_scores(traced: Trajectories) -> tuple[dict[str, Doubles], dict[str, NDArray[Any]]]:
    """The signals and every score of one model on one task. None reads the samples' answers."""
    n_answers = traced.task.n_choices
    signals, scores = signals_and_scores(traced)
    return signals, {
        **scores,
        **overprocessing_scores(scores, traced.non_answer_mass),
        # What a user has without any lens: the model's own probability for its favourite answer.
        "output_confidence": over_answers(traced.logit_lens[:, -1:], n_answers).max(axis=(1, 2)),
        "predicts_fjc": predicts_fjc(signals["csd_confidence"], traced.non_answer_mass),
    }


def with_left_out(table: pl.DataFrame, evidence: ScoredSamples) -> pl.DataFrame:
    """`table` with a blank row and its `note` for each model and task that cannot be scored."""
    rows = [{"model": m, "task": t, "note": note} for (m, t), note in evidence.left_out.items()]
    return pl.concat([table, pl.DataFrame(rows)], how="diagonal") if rows else table


def _means_by_outcome(signals: dict[str, Doubles], outcome: NDArray[np.int8]) -> pl.DataFrame:
    rows = []
    for index in np.unique(outcome):
        own = outcome == index
        means = np.column_stack([values[own].mean(axis=0) for values in signals.values()])
        rows += [(OUTCOMES[index], layer, own.sum(), *at) for layer, at in enumerate(means)]
    columns = {"outcome": str, "layer": int, "n": int} | dict.fromkeys(signals, float)
    return pl.DataFrame(rows, columns, orient="row")


def _scopes(scores: pl.DataFrame) -> list[Scope]:
    row = pl.col("row")
    indexed = scores.select("model", "task").with_row_index("row")
    by_model = indexed.with_columns(task=pl.lit(POOLED))
    return [
        Scope(model, task, slice(first, last + 1))
        for level in (by_model.with_columns(model=pl.lit(POOLED)), by_model, indexed)
        for model, task, first, last in level.group_by("model", "task", maintain_order=True)
        .agg(first=row.min(), last=row.max())
        .iter_rows()
    ]
