"""Simulated results of tasks with their own choices, open answers and answers of several tokens."""

import itertools
import json
from dataclasses import asdict

import numpy as np
import polars as pl
from synthetic import simulate_lenses, softmax

from brewlens.core.task import Chat, Task
from brewlens.lenses.optional.tuned import TUNED_LENS
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.folds import folds
from brewlens.stages.outcomes import label_outcomes, outcomes
from brewlens.stages.passes.probes import probes
from brewlens.storage import layout, parquet
from brewlens.storage.hidden import hidden_table
from brewlens.storage.lens_files import lens_frame
from brewlens.storage.results import Results

COLOURS = ["red", "green", "blue", "<b>grey</b>", "pink", "gold"]
OPEN = {"answers": (), "kind": "open", "most_choices": 5}
#: `colours` and `cities` have answers that recur, and so probes. Half of `facts` has no CSD.
KINDS = {
    "colours": Task(
        "colours",
        "Colours",
        (),
        kind="choices",
        most_choices=4,
        chat=Chat("Be <i>brief</i>.", "It is"),
    ),
    "quiz": Task(
        "quiz",
        "Quiz",
        (),
        kind="choices",
        most_choices=4,
        dimensions={"level": [1, 2]},
        primary_dimension="level",
    ),
    "facts": Task("facts", "Facts", **OPEN),
    "cities": Task("cities", "Cities", **OPEN),
    "sums": Task("sums", "Sums", tuple(map(str, range(120)))),
}


def rows_of(lists, answers, shown=True):
    """Examples with these choices and the answers at these places. Prompts may name the choices."""
    return pl.DataFrame(
        {
            "id": f"row-{row:04d}",
            "prompt": f"Question {row}: {' or '.join(own) if shown else 'which'}?\nAnswer:",
            "question": "Answer:",
            "answer": own[answer],
            "choices": list(own),
            "residual": False,
            "config": "all",
            "program": f"program-{row}",
        }
        for row, (own, answer) in enumerate(zip(lists, answers, strict=True))
    ).with_columns(pl.lit(None, pl.String).alias(name) for name in ("code", "split", "pair"))


def examples_of(task, n, rng):
    sizes = rng.integers(2, 5, size=n) if task.kind == "choices" else [task.n_choices] * n
    lists = {
        "colours": lambda row, size: rng.permutation(COLOURS)[:size].tolist(),
        "quiz": lambda row, size: [
            f"option {k} of question {row} {'at length ' * rng.integers(3)}".strip()
            for k in range(size)
        ],
        "facts": lambda row, size: [f"Town{k}" for k in rng.permutation(3 * n)[:size]],
        "cities": lambda row, size: [f"City{k}" for k in rng.permutation(7)[:size]],
        "sums": lambda row, size: task.answers,
    }[task.name]
    rows = rows_of(
        itertools.starmap(lists, enumerate(sizes)), rng.integers(sizes), task.kind == "choices"
    )
    if task.name == "quiz":
        turns = [("user", "Ready?"), ("assistant", "<b>Yes</b>"), ("user", "Then answer.")]
        messages = json.dumps([{"role": role, "content": text} for role, text in turns])
        rows = rows.with_columns(level=1 + np.arange(n) % 2, messages=pl.lit(messages))
    return rows.drop("choices") if task.fixed else rows


def add_kinds(folder, names=tuple(KINDS), n=80, layers=8, skill=0.8, models=("tiny",)):
    """Add these tasks to `folder`. Folds, probes and outcomes come from the real stages."""
    results, rng = Results(folder), np.random.default_rng(0)
    record = {"id": "simulated", "revision": None, "dtype": "float32", "engine": "simulated"}
    record |= {"architecture": "Simulated", "n_layers": layers, "width": 16, "parameters": 1}
    provenance = {"models": dict.fromkeys(models, record), "settings": asdict(Criteria())}

    def store(made, extra=(), **names):
        for path, frame in made.items():
            parquet.write(frame, results.file(path, **names), provenance | dict(extra))

    for task in map(KINDS.get, names):
        rows = examples_of(task, n, rng)
        store({layout.EXAMPLES: rows}, {"task": asdict(task)}, task=task.name)
        store(folds(results, task.name), task=task.name)
        for model in models:
            where = {"model": model, "task": task.name}
            extra = {"single_tokens": False, "identity_error": 0.0, "note": "Its own target."}
            store(_lenses(task, rows, layers, skill, rng), extra, **where)
            table = hidden_table(rows["id"].to_list(), _states(rows, layers, skill, rng))
            path = results.file(layout.HIDDEN, **where)
            with parquet.writer(path, table.schema, extra) as sink:
                sink.write_table(table)
            store(
                probes(results, **where, residual_class=True, shuffled_control=True, seed=0),
                **where,
            )
            store(label_outcomes(results, **where), **where)
    tasks = sorted(path.stem for path in folder.glob("benchmark/*.parquet"))
    store(outcomes(results, {"models": models, "tasks": tasks}))
    return folder


def _states(rows, layers, skill, rng):
    """From a quarter of the depth on, they hold the answer's text."""
    texts = np.unique(rows["answer"].to_numpy(), return_inverse=True)[1]
    hidden = rng.standard_normal((rows.height, layers, 16))
    hidden[:, layers // 4 :] += 2 * skill * rng.standard_normal((texts.max() + 1, 1, 16))[texts]
    return hidden.astype(np.float32)


def _lenses(task, rows, layers, skill, rng):
    truth, is_open = task.labels_of(rows), task.kind == "open"
    offered = np.pad(task.offered(rows), ((0, 0), (0, int(is_open))), constant_values=True)
    _, csd, lens, _ = simulate_lenses(truth, offered.shape[1], layers, rng, skill)
    csd, lens = (softmax(np.where(offered[:, None], x, -np.inf)) for x in (csd, lens))
    said = [text or " the" for text in task.texts_of(rows, lens[:, -1].argmax(axis=1))]
    further = _in_vocabulary if is_open else _first_tokens
    mass = rng.beta(2, 5, size=csd.shape[:2]).astype(np.float32)
    of_csd = {"probs": csd, **further(task, rows, csd)}
    if task.name == "facts":
        for name in ("probs", "log_prob"):
            of_csd[name][::2] = np.nan
    frames = {
        layout.OUTPUT: rows.select("id", output=pl.Series(said), answer_output=pl.Series(said)),
        layout.CSD: lens_frame(rows["id"], non_answer_mass=mass, **of_csd),
        layout.DECODED: lens_frame(rows["id"], non_answer_mass=mass),
    }
    tuned = np.concatenate([lens[:, 1:], lens[:, -1:]], axis=1)  # One layer ahead.
    for path, probs in {layout.LOGIT_LENS: lens, TUNED_LENS.path: tuned}.items():
        frames[path] = lens_frame(rows["id"], probs=probs, **further(task, rows, probs))
    return frames


def _first_tokens(task, rows, probs):
    """Choices 0 and 1 start with the same token, as do 2 and 3, and so on."""
    shared = probs.reshape(*probs.shape[:2], -1, 2).sum(axis=3).repeat(2, axis=2)
    return {"first_probs": shared * task.offered(rows)[:, None]}


def _in_vocabulary(task, rows, probs):
    """The vocabulary is the row's choices and " the"."""
    true = probs[np.arange(rows.height), :, task.labels_of(rows)]
    order = np.argsort(-probs, axis=2)[..., :3]
    words = np.array([[f" {text}" for text in (*own, "the")] for own in task.choices(rows)])
    return {
        "rank": 1 + (probs > true[..., None]).sum(axis=2),
        "log_prob": np.log(true),
        "top_tokens": np.take_along_axis(words[:, None], order, axis=2),
        "top_log_probs": np.log(np.take_along_axis(probs, order, axis=2)),
    }
