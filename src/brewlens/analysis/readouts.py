"""Can lost answers be had back? Ways to read an answer that see no label at test time.

Whatever is chosen or trained with labels is chosen on other programs than it is scored on.
"""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from brewlens.analysis.causal.effects import estimate_columns
from brewlens.analysis.detection.rule import grouped_folds
from brewlens.analysis.intervals import Bootstrap, Estimate, codes
from brewlens.analysis.stacking import fit_stack
from brewlens.core.arrays import Doubles, Ints
from brewlens.outcomes.scores import detection_scores, overprocessing_scores
from brewlens.outcomes.trajectories import Trajectories

#: In place of an answer, where a read-out cannot be applied.
NOT_APPLICABLE = -1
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
        columns += estimate_columns(name, Estimate(*estimate))
    keys = pl.lit(traced.model).alias("model"), pl.lit(traced.task.name).alias("task")
    return pl.DataFrame(columns).select(*keys, pl.all())


def predictions(traced: Trajectories, seed: int) -> dict[str, Ints]:
    """Each read-out's answers, as indices. One past the last is a token outside the answer set."""
    n_answers, programs = len(traced.task.answers), codes(traced.samples["program"])
    logits = np.log(np.maximum(traced.logit_lens, np.finfo(np.float32).tiny), dtype=np.float64)
    found = {
        "model": traced.task.labels(traced.samples["output"]),
        "csd": np.where(traced.has_csd, traced.csd[:, -1, :n_answers].argmax(1), NOT_APPLICABLE),
        "calibrated": (logits[:, -1] - logits[:, -1].mean(axis=0)).argmax(axis=1),
    }
    folds = grouped_folds(programs, seed)
    for name, learn in _learners(traced, logits, found["model"], programs):
        found[name] = np.full(len(programs), NOT_APPLICABLE)
        for train, test in folds:
            found[name][test] = learn(train)[test]
    return found


def _learners(
    traced: Trajectories, logits: Doubles, outputs: Ints, programs: Ints
) -> Iterator[tuple[str, _Learner]]:
    labels, n_answers = traced.labels, len(traced.task.answers)
    csd = traced.csd[..., :n_answers].astype(np.float64)
    lenses = [logits, csd] if traced.has_csd.all() else [logits]
    # The last layers come first, so that they win ties.
    by_layer = np.hstack([lens.argmax(axis=2)[:, ::-1] for lens in lenses])

    def best_of(candidates: Ints) -> _Learner:
        return lambda rows: candidates[:, (candidates[rows] == labels[rows, None]).sum(0).argmax()]

    def stacked(rows: Ints) -> Ints:
        vote = fit_stack(logits[rows], labels[rows], programs[rows])
        return logits[:, -1].argmax(axis=1) if vote is None else vote.predict(logits)

    yield "best_layer", best_of(by_layer)
    yield "routed", best_of(_routes(traced, outputs))
    yield "stacked", stacked
    yield "majority", best_of(np.tile(np.arange(n_answers), (len(labels), 1)))


def _routes(traced: Trajectories, outputs: Ints) -> Ints:
    """[n, rules]: CSD's surest answer where a signal passes one of its deciles, else the output.

    The signals are ρ, for an answer that was found, and §3.4's detector, for one that was lost.
    """
    known, n_answers = traced.with_csd(), len(traced.task.answers)
    if not traced.has_csd.any():
        return np.full((len(outputs), 1), NOT_APPLICABLE)
    scores = detection_scores(known.probe, known.csd, n_answers)
    signals = scores["rho"], overprocessing_scores(scores, known.non_answer_mass)["overprocessing"]
    passes = np.hstack([x[:, None] >= np.quantile(x, np.arange(9, -1, -1) / 10) for x in signals])
    routes = np.tile(outputs[:, None], 1 + passes.shape[1])
    surest = known.csd[..., :n_answers].max(axis=1).argmax(axis=1)
    routes[traced.has_csd, 1:] = np.where(passes, surest[:, None], routes[traced.has_csd, 1:])
    return routes
