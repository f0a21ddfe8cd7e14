"""Can lost answers be had back? Ways to read an answer that see no label at test time.

Whatever is chosen or trained with labels is chosen on other programs than it is scored on.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.analysis.baselines import commonest
from brewlens.analysis.columns import estimate_columns, labelled
from brewlens.analysis.held_out import grouped_folds
from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.stacking import fit_stack
from brewlens.core.arrays import Doubles, Ints
from brewlens.core.grouping import codes
from brewlens.outcomes.scores import overprocessing_scores, signals_and_scores, why_no_scores
from brewlens.outcomes.trajectories import Trajectories

#: In place of an answer, where a read-out cannot be applied.
NOT_APPLICABLE = -1
#: A choice can be calibrated by its mean if so many rows offer it.
_OFFERS = 5
#: From the rows that it may learn from, a read-out's answers for all rows.
_Learner = Callable[[Ints], Ints]


def readout_table(traced: Trajectories, bootstrap: Bootstrap, seed: int) -> pl.DataFrame:
    """A row per read-out. All are fractions of its `n` samples, paired sample by sample."""
    found = predictions(traced, seed)
    said = np.column_stack(list(found.values()))
    right = np.where(said == NOT_APPLICABLE, np.nan, said == traced.labels[:, None])
    own, calibrated = (right[:, [list(found).index(name)]] for name in ("model", "calibrated"))
    measures = {
        "accuracy": right,
        "rescued": right * (1 - own),
        "broken": (1 - right) * own,
        "vs_model": right - own,
        "vs_calibrated": right - calibrated,
    }
    means = bootstrap.mean(np.hstack(list(measures.values())), traced.samples["program"])
    columns = [pl.Series("readout", found.keys()), pl.Series("n", (~np.isnan(right)).sum(axis=0))]
    for name, *estimate in zip(measures, *np.reshape(means, (3, len(measures), -1)), strict=True):
        columns += estimate_columns(name, estimate)
    columns.append(pl.Series("note", list(map(_why_not(traced).get, found)), pl.String))
    return labelled(pl.DataFrame(columns), model=traced.model, task=traced.task.name)


def predictions(traced: Trajectories, seed: int) -> dict[str, Ints]:
    """Each read-out's answers, as indices. One past the last is a token outside the answer set."""
    programs, blank = codes(traced.samples["program"]), _why_not(traced)
    logits = np.log(np.maximum(traced.logit_lens, np.finfo(np.float32).tiny), dtype=np.float64)
    found = {
        "model": traced.outputs,
        "csd": np.where(traced.has_csd, _best(traced, traced.csd[:, -1]), NOT_APPLICABLE),
        "calibrated": _calibrated(traced, logits[:, -1]),
    }
    folds = grouped_folds(programs, seed)
    for name, learn in _learners(traced, logits, programs):
        found[name] = np.full(len(programs), NOT_APPLICABLE)
        for train, test in () if name in blank else folds:
            found[name][test] = learn(train)[test]
    return found | {name: np.full(len(programs), NOT_APPLICABLE) for name in blank}


def _why_not(traced: Trajectories) -> dict[str, str]:
    """The read-outs that this kind of task rules out."""
    task, reasons = traced.task, {}
    if reason := why_no_scores(traced):
        reasons["routed"] = reason
    if not task.fixed and (task.kind.open or len(set(task.choices(traced.samples))) > 1):
        reasons["stacked"] = "it needs one list of choices for all rows"
        if task.kind.open or np.bincount(_texts(traced)).min() < _OFFERS:
            reasons["calibrated"] = f"it needs choices that each recur in {_OFFERS} or more rows"
    return reasons


def _texts(traced: Trajectories) -> Ints:
    """A code for each choice of each row."""
    return codes([text for own in traced.task.choices(traced.samples) for text in own])


def _best(traced: Trajectories, lens: NDArray[Any]) -> Ints:
    """An open answer's choices give it away, so there it must beat the residual class too."""
    classes = None if traced.task.kind.open else traced.task.n_choices
    return np.asarray(lens[..., :classes].argmax(axis=-1))


def _calibrated(traced: Trajectories, last: Doubles) -> Ints:
    if traced.task.fixed:
        return np.asarray((last - last.mean(axis=0)).argmax(axis=1))
    offered, texts = traced.task.offered(traced.samples), _texts(traced)
    own, scores = last[:, : offered.shape[1]][offered], np.full(offered.shape, -np.inf)
    scores[offered] = own - (np.bincount(texts, own) / np.bincount(texts))[texts]
    return np.asarray(scores.argmax(axis=1))


def _learners(
    traced: Trajectories, logits: Doubles, programs: Ints
) -> Iterator[tuple[str, _Learner]]:
    labels, task = traced.labels, traced.task
    lenses: list[NDArray[Any]] = [logits, traced.csd] if traced.has_csd.all() else [logits]
    # The last layers come first, so that they win ties.
    by_layer = np.hstack([_best(traced, lens)[:, ::-1] for lens in lenses])

    def best_of(candidates: Ints) -> _Learner:
        return lambda rows: candidates[:, (candidates[rows] == labels[rows, None]).sum(0).argmax()]

    def stacked(rows: Ints) -> Ints:
        vote = fit_stack(logits[rows], labels[rows], programs[rows])
        return logits[:, -1].argmax(axis=1) if vote is None else vote.predict(logits)

    def majority(rows: Ints) -> Ints:
        train, everyone = np.isin(np.arange(len(labels)), rows), np.ones(len(labels), bool)
        said = commonest(task, traced.samples, np.zeros_like(labels), train, everyone)
        return task.labels_of(traced.samples.with_columns(answer=pl.Series(said)))

    yield "best_layer", best_of(by_layer)
    yield "routed", best_of(_routes(traced))
    yield "stacked", stacked
    yield "majority", majority


def _routes(traced: Trajectories) -> Ints:
    """[n, rules]: CSD's surest answer where a signal passes one of its deciles, else the output.

    The signals are ρ, for an answer that was found, and §3.4's detector, for one that was lost.
    """
    if why_no_scores(traced) or not traced.has_csd.any():
        return np.full((traced.samples.height, 1), NOT_APPLICABLE)
    known = traced.with_csd()
    _, scores = signals_and_scores(known)
    signals = scores["rho"], overprocessing_scores(scores, known.non_answer_mass)["overprocessing"]
    passes = np.hstack([x[:, None] >= np.quantile(x, np.arange(9, -1, -1) / 10) for x in signals])
    routes = np.tile(traced.outputs[:, None], 1 + passes.shape[1])
    surest = _best(known, known.csd.max(axis=1))
    routes[traced.has_csd, 1:] = np.where(passes, surest[:, None], routes[traced.has_csd, 1:])
    return routes
