"""Single samples and their lenses, as the page draws them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brewlens.core.arrays import Floats
from brewlens.core.chats import is_chat
from brewlens.outcomes.causes import causes
from brewlens.outcomes.details import Details, favourite_tokens
from brewlens.outcomes.scores import scorable, signals_and_scores, why_no_scores
from brewlens.outcomes.taxonomy import Criteria, tail_window
from brewlens.outcomes.trajectories import Trajectories
from brewlens.report.explorer.experiments import Record
from brewlens.storage import layout
from brewlens.storage.lens_files import positions
from brewlens.storage.results import Results

#: With more choices, a heat map keeps only the answer and those that lead at some layer.
MOST_ROWS = 20
RESIDUAL = "(other)"
_SCORES = ("rho", "mu", "omega", "s_hat")


def sample_records(
    traced: Trajectories, labels: pl.DataFrame, results: Results, criteria: Criteria
) -> Iterator[Record]:
    """A record for each row of `labels`, with the sample's prompt, scores and lenses."""
    source = results.file(layout.PROBE, model=traced.model, task=traced.task.name)
    wanted = positions(labels["id"], traced.samples["id"], source)
    task, traced = traced.task, traced.only(np.isin(np.arange(traced.samples.height), wanted))
    rows = positions(labels["id"], traced.samples["id"], source)
    # Older results do not store the causes.
    labels = labels.hstack(causes(traced, criteria)[rows])
    examples, choices = traced.samples.to_dicts(), task.choices(traced.samples)
    unscored = why_no_scores(traced)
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
                name: _lens_record(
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
            # No intervention applies to answers of several tokens.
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


def _lens_record(
    probs: Floats, details: Details, choices: Sequence[str], truth: int, open_ended: bool
) -> Record:
    """From [L, classes]: `per_mille` [row][layer], each layer's `top` row, and more by the task.

    The rows are the sample's choices and any residual class, unless `labels` names others.
    """
    # Rounding keeps the page small but makes ties, so the argmax is taken before it.
    top = probs.argmax(axis=1)
    if "rank" in details:
        return _in_vocabulary(details, choices[truth], top == truth)
    found: Record = {}
    rows = np.union1d(top, [truth])
    if open_ended or len(choices) > MOST_ROWS:
        found["labels"] = [choices[row] if row < len(choices) else RESIDUAL for row in rows]
    else:  # What lies past the choices is padding, or the residual class.
        rows = np.union1d(np.arange(len(choices)), np.flatnonzero(probs.any(axis=0)))
    if "first_prob" in details:
        found["first"] = _per_mille(details["first_prob"])
    top = np.searchsorted(rows, top)
    return found | {"per_mille": _per_mille(probs.T[rows]), "top": top.tolist()}


def _in_vocabulary(details: Details, answer: str, right: NDArray[Any]) -> Record:
    """The rows are the whole answer, and each token that leads at a layer where it does not."""
    tokens, probs = details["top_tokens"], np.exp(details["top_log_probs"])
    rivals = list(dict.fromkeys(tokens[~right, 0]))
    rows = [np.exp(details["log_prob"]), *((probs * (tokens == one)).sum(axis=1) for one in rivals)]
    leaders = zip(right, tokens[:, 0], strict=True)
    return {
        "labels": [answer, *rivals],
        "per_mille": _per_mille(np.array(rows)),
        "top": [0 if own else 1 + rivals.index(token) for own, token in leaders],
        "rank": details["rank"].tolist(),
        "log_prob": details["log_prob"].astype(float).round(2).tolist(),
        "tokens": tokens.tolist(),
        "token_per_mille": _per_mille(probs),
    }


def _per_mille(probs: NDArray[Any]) -> Any:
    return np.rint(probs * 1000).astype(int).tolist()
