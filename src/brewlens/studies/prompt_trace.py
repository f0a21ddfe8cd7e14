"""Follow one prompt through a model's layers."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from brewlens.benchmark.examples import last_line
from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import Task
from brewlens.engine.loading import load
from brewlens.engine.model import Model
from brewlens.lenses.csd import csd_probs
from brewlens.outcomes.scores import detection_scores
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria, verdicts
from brewlens.studies.finished_run import FinishedRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch.nn import Module


@dataclass(frozen=True)
class Trace:
    """Each lens is [L, answers] probabilities, with a residual class last if the run had one."""

    model: dict[str, Any]
    prompt: str
    #: The CSD target.
    question: str
    answers: tuple[str, ...]
    #: The true answer, if it was given.
    answer: str | None
    #: The model's next token: an answer, or the text of some other token.
    output: str
    csd: Floats
    logit_lens: Floats
    #: [L]: the share of CSD's raw distribution that lies outside the answer set.
    non_answer_mass: Floats
    #: These need a run's probes.
    probe: Floats | None = None
    fold: int | None = None
    criteria: Criteria | None = None
    scores: dict[str, float] = field(default_factory=dict)
    #: These need the answer too. An onset that is never reached stays None.
    fpcl: int | None = None
    fjc: int | None = None
    delta_brew: int | None = None
    outcome: str | None = None

    @property
    def lenses(self) -> dict[str, Floats]:
        probe = {} if self.probe is None else {"probe": self.probe}
        return probe | {"csd": self.csd, "logit_lens": self.logit_lens}

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist, allow_nan=False)

    def figure(self) -> "Figure":
        """The trajectory, as in Figure 1."""
        # Imported here because seaborn takes seconds that the terminal view need not wait.
        from brewlens.figures.trajectories import trajectory_figure

        title = Path(self.model.get("id", self.model["architecture"])).name
        return trajectory_figure(
            self.prompt, self.answers, self.lenses, self.output, self.answer, title, self.criteria
        )


def trace(
    model: "Model | Module | str | Path",
    prompt: str,
    *,
    answer: str | int | None = None,
    probes: FinishedRun | str | Path | None = None,
    answers: Sequence[str] | None = None,
    answer_prefix: str | None = None,
    question: str | None = None,
    tokenizer: Any = None,
) -> Trace:
    """CSD and the logit lens of `prompt` at every layer of a model.

    `model` and `tokenizer` are as in `brewlens.load`, or `model` is what that returned.
    `probes` is a finished run's `results/lenses/MODEL/TASK`. It adds the probe and the
    ground-truth-free scores and, with `answer`, the onsets and the outcome. The answer set is
    the run's, or `answers`, or the ten digits. `question` is the CSD target, by default the
    prompt's last line.
    """
    run = FinishedRun(probes) if isinstance(probes, str | Path) else probes
    task = _answer_set(run, answers, answer_prefix)
    truth = None if answer is None else str(answer)
    if truth is not None and truth not in task.answers:
        raise BrewlensError(f"The answer {truth!r} is not in the answer set {list(task.answers)}.")
    model = load(model, tokenizer=tokenizer)
    record = model.record
    if run:
        run.require_model(record)
    if question is None:
        question = (run.question_for(prompt) if run else None) or last_line(prompt)
    model.encode([prompt, question], ["to trace", "for CSD (the question)"])
    model.answer_ids([prompt, question], task.continuations)  # The same tokens must follow both.
    states = model.capture([prompt], task.continuations)
    decoded = model.decode(states.hidden, question, task.continuations)
    residual = decoded.residual_logit if run and run.csd_residual_class else None
    traced = Trace(
        model=record,
        prompt=prompt,
        question=question,
        answers=task.answers,
        answer=truth,
        output=model.output_texts(states.output, task.answers)[0],
        csd=csd_probs(decoded.logits, residual)[0],
        logit_lens=csd_probs(states.logit_lens)[0],
        non_answer_mass=decoded.raw.non_answer_mass[0],
    )
    return _probed(traced, run, states.hidden, states.output.top_answer) if run else traced


def _answer_set(run: FinishedRun | None, answers: Sequence[str] | None, prefix: str | None) -> Task:
    task = known = run.task if run else Task("trace", "Trace")
    if answers is not None:
        task = replace(task, answers=tuple(map(str, answers)))
    if prefix is not None:
        task = replace(task, answer_prefix=prefix)
    if run and task != known:
        raise BrewlensError(
            f"The probes in {run.folder} predict {list(known.continuations)}, not "
            f"{list(task.continuations)}. Leave the answer set out, or use other probes."
        )
    if len(set(task.answers)) < max(2, len(task.answers)):
        raise BrewlensError(f"Give two or more different answers, not {list(task.answers)}.")
    return task


def _probed(traced: Trace, run: FinishedRun, hidden: Floats, output: Ints) -> Trace:
    fold, probes = run.probes_for(traced.prompt)
    probe, csd, n_answers = probes.predict_proba(hidden), traced.csd[None], len(traced.answers)
    scores = {name: float(x[0]) for name, x in detection_scores(probe, csd, n_answers).items()}
    traced = replace(traced, probe=probe[0], fold=fold, criteria=run.criteria, scores=scores)
    if traced.answer is None:
        return traced
    found = verdicts(probe, csd, output, n_answers, run.criteria)
    truth = traced.answers.index(traced.answer)
    layers = (found.layers[name][0, truth] for name in ("fpcl", "fjc", "delta_brew"))
    fpcl, fjc, delta_brew = (None if np.isnan(layer) else int(layer) for layer in layers)
    outcome = OUTCOMES[found.outcome[0, truth]]
    return replace(traced, fpcl=fpcl, fjc=fjc, delta_brew=delta_brew, outcome=outcome)
