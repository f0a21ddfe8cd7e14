"""Hand trials to the engine and turn what comes back into rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from brewlens.causal.trials import Trial, merged_arms
from brewlens.core.task import Task
from brewlens.engine.model import Model

_DESCRIPTION = pl.Schema(
    {
        **dict.fromkeys(["task", "id", "answer", "outcome", "program", "target"], pl.String()),
        **dict.fromkeys(["offset", "source_layer", "layer"], pl.Int64()),
        "mode": pl.String(),
        "alpha": pl.Float64(),
        "arm": pl.String(),
        **dict.fromkeys(["donor", "scored_answer", "scored_outcome"], pl.String()),
    }
)
SCHEMA = pl.Schema(
    {
        **_DESCRIPTION,
        "prediction": pl.String(),
        **dict.fromkeys(["correct", "correct_answers", "correct_vocabulary"], pl.Boolean()),
        "answer_logit": pl.Float32(),
    }
)


def score(
    model: Model, task: Task, trials: Mapping[str, Sequence[Trial]], decodings: Mapping[str, str]
) -> dict[str, pl.DataFrame]:
    """A row per trial of each experiment. One engine call runs them all, each prompt once.

    `decodings` says which argmax, over "answers" or "vocabulary", is an experiment's `prediction`.
    """
    flat = [trial for listed in trials.values() for trial in listed]
    if not flat:
        return {name: SCHEMA.to_frame() for name in trials}
    prompts, arms, rows = merged_arms(flat)
    readout = model.intervene(prompts, arms, answers=task.continuations)
    frame = pl.DataFrame([_describe(task, trial) for trial in flat], _DESCRIPTION, orient="row")
    logits, labels = readout.logits[rows], task.labels(frame["scored_answer"])
    frame = frame.with_columns(
        answers=pl.Series(task.answers).gather(logits.argmax(axis=1)),
        vocabulary=pl.Series(model.output_texts(readout, task.answers)).gather(rows),
        correct_answers=logits.argmax(axis=1) == labels,
        correct_vocabulary=readout.top_answer[rows] == labels,
        answer_logit=logits[np.arange(len(flat)), labels],
    )
    scored, start = {}, 0
    for name, listed in trials.items():
        decoding = decodings[name]
        part = frame.slice(start, len(listed))
        part = part.with_columns(prediction=decoding, correct=f"correct_{decoding}")
        scored[name] = part.select(SCHEMA.names())
        start += len(listed)
    return scored


def _describe(task: Task, trial: Trial) -> tuple[object, ...]:
    scored, condition = trial.sample, trial.condition
    sample = scored.original or scored
    return (
        *(task.name, sample.id, sample.answer, sample.outcome, sample.program),
        *(condition.target, condition.offset, trial.source_layer, trial.layer),
        *(condition.mode, condition.alpha, trial.arm, trial.donor),
        *(scored.answer, scored.outcome),
    )
