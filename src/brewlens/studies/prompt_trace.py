"""Follow one prompt through a model's layers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from brewlens.core.arrays import Floats
from brewlens.core.chat_setting import ChatSetting
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.data.doubts import warn_of_unfair_answers
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.engine.scoring.choices import csd_reading, lens_reading
from brewlens.engine.scoring.reading import Reading
from brewlens.engine.text.chats import Prompt, warn_of_renderings
from brewlens.engine.text.positions import Locator
from brewlens.engine.text.task_texts import prompts_of, targets_of
from brewlens.lenses.csd import csd_probs
from brewlens.lenses.rows import TOP_TOKENS, output_texts, warn_of_unfinished
from brewlens.lenses.tuned import TunedLens, tuned_lens_of
from brewlens.outcomes.scores import detection_scores
from brewlens.outcomes.taxonomy import OUTCOMES, verdicts
from brewlens.studies.finished_run import FinishedRun
from brewlens.studies.trace_request import example_to_trace
from brewlens.studies.traced import Trace

if TYPE_CHECKING:
    from torch.nn import Module


def trace(
    model: "Model | Module | str | Path",
    prompt: Prompt,
    *,
    answer: str | int | None = None,
    probes: FinishedRun | str | Path | None = None,
    answers: Sequence[str | int] | str | None = None,
    answer_prefix: str | None = None,
    answer_suffix: str | None = None,
    chat: ChatSetting = None,
    question: str | None = None,
    position: int | str = -1,
    tuned_lens: TunedLens | str | Path | None = None,
    tokenizer: Any = None,
    separate_answers: bool | None = None,
) -> Trace:
    """CSD and the logit lens of `prompt`, text or a list of messages, at every layer of a model.

    Each lens gives its top tokens and, with `answer`, that answer's rank and log-probability. It
    also gives probabilities over `answers`: a list, "open", or by default the run's, or the ten
    digits where they fit. `answer_prefix`, `answer_suffix`, `separate_answers` and `chat` are as
    for a data set.

    `model` and `tokenizer` are as in `brewlens.load`, or `model` is what that returned.
    `probes` is a finished run's `results/lenses/MODEL/TASK`. It adds the probe and the
    ground-truth-free scores and, with `answer`, the onsets and the outcome. `question` is the CSD
    target, by default the prompt's last line. `position` is the token to read: an index, or the
    last of a piece of the prompt's text.
    """
    run = FinishedRun(probes) if isinstance(probes, str | Path) else probes
    tuned = None if tuned_lens is None else tuned_lens_of(tuned_lens)
    model = load(model, tokenizer=tokenizer)
    record = model.record
    if run:
        run.require_model(record)
    if tuned:
        tuned.require_model(record)
    truth = None if answer is None else str(answer)
    spelling = {
        "answer_prefix": answer_prefix,
        "answer_suffix": answer_suffix,
        "separate_answers": separate_answers,
    }
    task, row = example_to_trace(
        model.tokens, run, prompt, question, truth, answers, chat, spelling
    )
    if answers is not None or not task.fixed:
        warn_of_unfair_answers(task, row)

    texts, targets = prompts_of(model.tokens, task, row), targets_of(model.tokens, task, row)
    warn_of_renderings(texts)
    ids, _ = model.encode([*texts, *targets], ["to trace", "for CSD (the question)"])
    back = Locator(model.tokens, texts, [ids], ["to trace"]).back(0, position)
    if run and back:
        raise BrewlensError("A run's probes read the last token. Leave out one or the other.")
    written = task.continuations_of(row)
    options: dict[str, Any] = {"names": ["to trace"], "position": -1 - back, "top": TOP_TOKENS}
    options["ranked"] = None if truth is None else task.labels_of(row)
    found = lens_reading(model, texts, written, **options)
    raw, baseline = csd_reading(model, texts, written, targets, **options)
    readings = {"csd": raw, "logit_lens": found.reading}
    if tuned:
        again = lens_reading(model, texts, written, translate=tuned.translate, **options)
        readings["tuned_lens"] = again.reading

    is_open, (choices,) = task.kind.open, task.choices(row)
    scored = readings if is_open else readings | {"csd": raw.less(baseline)}
    probs = {name: reading.probs(is_open)[0] for name, reading in scored.items()}
    if run and run.csd_residual_class and not is_open:
        probs["csd"] = csd_probs(scored["csd"].log_probs, scored["csd"].other)[0]
    (output,) = output_texts(model, [choices], found)
    warn_of_unfinished(model, task, row, found)
    if task.kind.picks_choice:
        output = choices[probs["logit_lens"][-1].argmax()]
    if texts[0].strip() == targets[0].strip() and not back:
        del readings["csd"]  # Every layer would show the model's own output.
    traced = Trace(
        model=record,
        prompt=str(texts[0]),
        question=str(targets[0]),
        answers=choices,
        answer=truth,
        output=output,
        csd=probs["csd"],
        logit_lens=probs["logit_lens"],
        tuned_lens=probs.get("tuned_lens"),
        non_answer_mass=raw.non_answer_mass[0],
        open=is_open,
        position=len(ids) - 1 - back,
        token=model.tokens.text(ids[-1 - back]),
        first_probs={name: own.first_probs(is_open)[0] for name, own in scored.items()},
        **_in_the_vocabulary(model, readings, None if truth is None else choices.index(truth)),
    )
    return _probed(traced, run, task, row, found.hidden) if run else traced


def _in_the_vocabulary(
    model: Model, readings: Mapping[str, Reading], truth: int | None
) -> dict[str, Any]:
    ranked = {} if truth is None else readings
    return {
        "top_tokens": {
            name: [list(map(model.tokens.text, layer)) for layer in own.top_tokens[0]]
            for name, own in readings.items()
        },
        "top_log_probs": {name: own.top_log_probs[0] for name, own in readings.items()},
        "rank": {name: own.rank[0] for name, own in ranked.items()},
        "log_prob": {name: own.log_probs[0, :, truth] for name, own in ranked.items()},
    }


def _probed(
    traced: Trace, run: FinishedRun, task: Task, row: pl.DataFrame, hidden: Floats
) -> Trace:
    traced, csd, probe = replace(traced, criteria=run.criteria), traced.csd[None], None
    if not traced.answers:
        return traced
    if not run.no_probe:
        fold, probes = run.probes_for(row["prompt"].item())
        classes = replace(run.classes, task=task)
        probe = classes.among_choices(probes.predict_proba(hidden), row)
        traced = replace(traced, probe=probe[0], fold=fold)
    if probe is not None and task.n_choices > 1:
        scores = detection_scores(probe, csd, task.n_choices)
        traced = replace(traced, scores={name: float(x[0]) for name, x in scores.items()})
    if traced.answer is None:
        return traced
    output = task.labels_of(row.with_columns(output=pl.lit(traced.output)), "output")
    found = verdicts(probe, csd, output, task.n_choices, run.criteria)
    truth = traced.answers.index(traced.answer)
    layers = (found.layers[name][0, truth] for name in ("fpcl", "fjc", "delta_brew"))
    fpcl, fjc, delta_brew = (None if np.isnan(layer) else int(layer) for layer in layers)
    outcome = OUTCOMES[found.outcome[0, truth]]
    return replace(traced, fpcl=fpcl, fjc=fjc, delta_brew=delta_brew, outcome=outcome)
