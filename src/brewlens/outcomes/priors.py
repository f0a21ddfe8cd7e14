"""What gives a row's answer away without its question: a choice's place, length and text."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from brewlens.core.arrays import Doubles, Ints
from brewlens.core.task import Task

NO_PLACE = -1
#: From this share of the rows on, an answer counts as always being somewhere, or always guessed.
NEARLY_ALL = 0.9
#: A text has a prior of its own if so many programs offer it. A rarer one's would be its label.
_RECURRING = 10
#: Only keeps the weights finite: more would leave part of a strong prior out of the null.
_PENALTY = 0.02


def places(task: Task, rows: pl.DataFrame) -> Ints:
    """[n, choices]: where each choice stands for the model, from 0, or NO_PLACE.

    That is the order of first mention, in a prompt that names all of its choices. Other rows
    have the order of their list, unless it only marks the answer by putting it first or last.
    """
    offered = task.offered(rows)
    found = np.where(offered, np.arange(task.n_choices), NO_PLACE)
    if task.kind.open:
        return np.full_like(found, NO_PLACE)
    hidden = np.ones(rows.height, bool)
    for row, (prompt, choices) in enumerate(zip(rows["prompt"], task.choices(rows), strict=True)):
        starts = [first_mention(prompt, choice) for choice in choices]
        if min(starts) >= 0:
            found[row, : len(choices)], hidden[row] = np.argsort(np.argsort(starts)), False
    labels, last = task.labels_of(rows)[hidden], offered.sum(axis=1)[hidden] - 1
    if max((labels == 0).sum(), (labels == last).sum()) >= NEARLY_ALL * len(labels):
        found[hidden] = NO_PLACE
    return found


def lengths(task: Task, rows: pl.DataFrame) -> Doubles:
    """[n, choices] in characters, and NaN where a row has no such choice."""
    offered = task.offered(rows)
    found = np.full(offered.shape, np.nan)
    found[offered] = [len(choice) for own in task.choices(rows) for choice in own]
    return found


def odds(task: Task, rows: pl.DataFrame, place_of: Ints, groups: Ints) -> Doubles:
    """[n, choices]: how likely each is to be the answer, by a conditional logit on these rows.

    `place_of` is the rows' `places`. The features are the place, the length, each recurring text
    (overall and within `groups`) and being the commonest. Where none tells anything, odds are even.
    """
    offered = task.offered(rows)
    if not rows.height:
        return np.zeros(offered.shape)
    features = _features(task, rows, place_of, groups)
    true = (np.arange(task.n_choices) == task.labels_of(rows)[:, None])[offered]

    def log_odds(weights: Doubles) -> Doubles:
        scores = np.full(offered.shape, -np.inf)
        scores[offered] = features @ weights
        return np.asarray(log_softmax(scores, axis=1))

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        found = log_odds(weights)[offered]
        slope = features.T @ (np.exp(found) - true) + _PENALTY * weights
        return _PENALTY * weights @ weights / 2 - found[true].sum(), slope

    fitted = minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B", tol=1e-7)
    return np.exp(log_odds(fitted.x))


def _features(task: Task, rows: pl.DataFrame, place_of: Ints, groups: Ints) -> sparse.csr_array:
    """A row for each choice of each row."""
    offered, size = task.offered(rows), lengths(task, rows)
    extremes = [size == extreme(size, axis=1, keepdims=True) for extreme in (np.nanmin, np.nanmax)]
    last = place_of == offered.sum(axis=1, keepdims=True) - 1
    dense = np.stack([np.log1p(size), *extremes, last], axis=-1)[offered]
    owner = offered.nonzero()[0]
    slots = pl.DataFrame(
        {
            "text": [choice for own in task.choices(rows) for choice in own],
            "place": place_of[offered],
            "group": groups[owner],
            "program": rows["program"].gather(owner),
            "row": owner,
            "true": offered.nonzero()[1] == task.labels_of(rows)[owner],
        }
    )
    # A weight for each text would not match data, or a lens, that always takes the commonest.
    recurring = pl.col("program").n_unique().over("text") >= _RECURRING
    records = slots.select(
        "row",
        wins=pl.col("true").sum().over("text") * recurring,
        rate=pl.col("true").mean().over("text") * recurring,
    )
    favourites = records.select(pl.col("wins", "rate") == pl.col("wins", "rate").max().over("row"))
    blocks = [sparse.csr_array(np.hstack([dense, favourites.to_numpy()]))]
    for keys, fewest in ((["place"], 1), (["text"], _RECURRING), (["text", "group"], _RECURRING)):
        recurs = slots.select(pl.col("program").n_unique().over(keys) >= fewest).to_series()
        column = slots.filter(recurs).select(pl.struct(keys).rank("dense")).to_series().to_numpy()
        marks = np.ones(len(column)), (np.flatnonzero(recurs), column)
        blocks.append(sparse.csr_array(marks, shape=(len(owner), column.max(initial=0) + 1)))
    return sparse.csr_array(sparse.hstack(blocks))


def first_mention(prompt: str, choice: str) -> int:
    """Where `choice` first stands outside a longer word, or -1."""
    choice, start = choice.strip(), -1
    while (start := prompt.find(choice, start + 1)) >= 0:
        end = start + len(choice)
        if not any(_joined(prompt, at) for at in (start, end)):
            break
    return start


def _joined(text: str, at: int) -> bool:
    """Scripts that put no space between words have no letter case either."""
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and all(c.isdigit() or c.lower() != c.upper() for c in pair)
