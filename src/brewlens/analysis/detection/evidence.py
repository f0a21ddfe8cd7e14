"""Every sample's ground-truth-free scores, beside the outcome that they are meant to detect."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.core.arrays import Doubles, Ints
from brewlens.outcomes.groups import Groups, logged_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.scores import overprocessing_scores, predicts_fjc, scores_from_signals
from brewlens.outcomes.signals import layer_signals, over_answers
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
class Evidence:
    """Arrays have one entry per row of `scores`."""

    #: model, task, id, config, program and outcome, then one column per score.
    scores: pl.DataFrame
    #: The mean of each layer signal, by model, task, outcome and layer.
    signals: pl.DataFrame
    #: Indices into OUTCOMES, and into the task's answers.
    outcome: NDArray[np.int8]
    answer: NDArray[np.int32]
    #: [n, answers]: the outcome that each sample would have, were that answer the true one.
    possible: NDArray[np.int8]
    #: Widest first.
    scopes: list[Scope]
    #: By model and task, in the order of the rows: the groups that answers are permuted within.
    groups: dict[tuple[str, str], Groups]

    def score(self, name: str) -> NDArray[Any]:
        return self.scores[name].to_numpy()

    def codes(self, *columns: str) -> Ints:
        """0, 1, 2, ... for the distinct combinations of `columns`."""
        ranks = self.scores.select(pl.struct(columns).rank("dense")).to_series()
        return ranks.to_numpy().astype(np.int64) - 1

    def programs(self) -> Ints:
        """A program is one unit, however many samples and models share it."""
        return self.codes("task", "program")


def gather(runs: Iterable[Trajectories], criteria: Criteria) -> Evidence:
    """Score one model and task at a time. A model's tasks must follow each other."""
    frames, means, answers, possible = [], [], [], []
    groups = {}
    for traced in map(Trajectories.with_csd, runs):
        signals = layer_signals(traced.probe, traced.csd, len(traced.task.answers))
        verdicts = verdicts_of(traced, criteria).outcome.astype(np.int8)
        outcome = verdicts[np.arange(len(verdicts)), traced.labels]
        key = [pl.lit(traced.model).alias("model"), pl.lit(traced.task.name).alias("task")]
        named = pl.Series("outcome", OUTCOMES).gather(outcome)
        samples = traced.samples.select(*key, "id", "config", "program", named)
        frames.append(samples.hstack(pl.DataFrame(blind_scores(traced, signals))))
        means.append(_means_by_outcome(signals, outcome).select(*key, pl.all()))
        answers.append(traced.labels.astype(np.int32))
        possible.append(verdicts)
        groups[traced.model, traced.task.name] = logged_groups(traced.task, traced.samples)
    widest = max(table.shape[1] for table in possible)
    table = np.vstack([np.pad(part, ((0, 0), (0, widest - part.shape[1]))) for part in possible])
    scores, answer = pl.concat(frames, rechunk=True), np.concatenate(answers)
    outcome = table[np.arange(len(table)), answer]
    return Evidence(scores, pl.concat(means), outcome, answer, table, _scopes(scores), groups)


def blind_scores(traced: Trajectories, signals: dict[str, Doubles]) -> dict[str, NDArray[Any]]:
    """Every score of one model on one task. None of them reads the samples' answers."""
    n_answers = len(traced.task.answers)
    scores = scores_from_signals(signals, n_answers)
    return {
        **scores,
        **overprocessing_scores(scores, traced.non_answer_mass),
        # What a user has without any lens: the model's own probability for its favourite answer.
        "output_confidence": over_answers(traced.logit_lens[:, -1:], n_answers).max(axis=(1, 2)),
        "predicts_fjc": predicts_fjc(signals["csd_confidence"], traced.non_answer_mass),
    }


def frame_of(rows: Iterable[Row], schema: Mapping[str, type]) -> pl.DataFrame:
    """Rows as a table with the given columns. What a row lacks is blank."""
    return pl.DataFrame([[row.get(name) for name in schema] for row in rows], schema, orient="row")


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
    everything = {name: pl.lit("all") for name in ("model", "task")}
    levels = [indexed.with_columns(**everything), indexed.with_columns(task=pl.lit("all")), indexed]
    return [
        Scope(model, task, slice(first, last + 1))
        for level in levels
        for model, task, first, last in level.group_by("model", "task", maintain_order=True)
        .agg(first=row.min(), last=row.max())
        .iter_rows()
    ]
