"""`brewlens.trace_steps`: at which step of its reasoning a model has its answer."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.special import softmax

from brewlens.analysis.steps import Course, overprocessing, step_findings
from brewlens.core.chat_setting import ChatSetting, chat_of
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view
from brewlens.core.reasoning import Reasoning
from brewlens.data.answer_sets import Answers
from brewlens.data.reasonings import Reasoned, read_reasoned, split_steps
from brewlens.data.rows import Source
from brewlens.engine.generation.reasoning import reasonings, warn_of_limit
from brewlens.engine.generation.replies import Decoding
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.engine.passes.batching import progress
from brewlens.engine.scoring.cuts import cut_scores
from brewlens.engine.scoring.tries import tries_of
from brewlens.engine.text.chats import like
from brewlens.engine.text.task_texts import variant
from brewlens.engine.text.thoughts import require_room, thought_of
from brewlens.outcomes.priors import first_mention

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Each cut is tokenised whole, which costs the square of their number.
MAX_STEPS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Example:
    given: Reasoned
    #: The prompt as the model reads it, in any chat template.
    prompt: str
    steps: list[str]
    #: The choices as the model would write them.
    continuations: list[str]
    cut_off: bool = False

    @property
    def group(self) -> str:
        """The key that makes several reasonings on one question count as one piece of evidence."""
        return self.given.group or repr((self.prompt, self.given.answer))


@dataclass(frozen=True)
class Steps:
    """The answers after each step, as `brewlens.trace_steps` gives. Step 0 has no reasoning."""

    _examples: list[_Example] = field(repr=False)
    _courses: list[Course] = field(repr=False)
    #: The claims `helps` and `settles_early`.
    findings: pl.DataFrame

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per example, step and layer: the true answer's probability, and the best answer."""
        frames = []
        for example, course in zip(self._examples, self._courses, strict=True):
            step, layer = np.indices(course.probs.shape[:2]).reshape(2, -1)
            columns = {"id": example.given.id, "step": step, "layer": layer}
            columns["answer_prob"] = course.probs[..., course.answer].ravel()
            columns["best"] = pl.Series(example.given.choices)[course.probs.argmax(axis=2).ravel()]
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames)

    @cached_property
    def settled(self) -> pl.DataFrame:
        """A row per example. From `step` on, the model's best answer is its `final` one."""
        rows = [
            {
                "id": example.given.id,
                "step": course.settled,
                "steps": len(example.steps),
                "share_after": course.share_after(course.settled),
                "answer": example.given.answer,
                "final": example.given.choices[course.best[-1]],
                "right": course.right,
                "right_without": bool(course.best[0] == course.answer),
                "right_swapped": None
                if course.swapped is None
                else course.swapped == course.answer,
                "overprocessed": course.lost,
                "first_mention": course.first_mention,
                "cut_off": example.cut_off,
                "reasoning": example.steps,
            }
            for example, course in zip(self._examples, self._courses, strict=True)
        ]
        types = {"right_swapped": pl.Boolean(), "first_mention": pl.Int64()}
        return pl.DataFrame(rows, schema_overrides=types | {"reasoning": pl.List(pl.String)})

    @cached_property
    def overprocessing(self) -> pl.DataFrame:
        """One row like those of `findings`: are answers right on the way and wrong at the end?"""
        return overprocessing(self._courses)

    def figure(self, id: str | int | None = None, *, width: float | None = None) -> "Figure":
        """Step × layer, of one example or as the mean of all. `width` is in inches, for print."""
        # Imported here because seaborn takes seconds.
        from brewlens.figures.steps import example_figure, mean_figure
        from brewlens.figures.theme import at_width

        names = [example.given.id for example in self._examples]
        if id is None and len(names) > 1:
            return at_width(width, mean_figure, self._courses)
        if id is not None and str(id) not in names:
            raise BrewlensError(f"There is no example {id!r}. The ids are in `steps.settled`.")
        row = 0 if id is None else names.index(str(id))
        example, course = self._examples[row], self._courses[row]
        return at_width(
            width, example_figure, course, example.steps, example.given.choices, names[row]
        )

    def _repr_html_(self) -> str:
        return view(self.figure(), *self.findings["sentence"])


def trace_steps(
    model: Any,
    examples: Source,
    cue: str = Reasoning.cue,
    answers: Answers = None,
    answer_prefix: str = "",
    *,
    by: str = "lines",
    max_tokens: int = Reasoning.max_tokens,
    stop: str | Sequence[str] = (),
    temperature: float = 0.0,
    seed: int = 0,
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
) -> Steps:
    """Every layer's answer after each step of a reasoning, with the step at which it settles.

    Step k reads an example's `prompt`, the first k steps and `cue`. An example may bring its
    `reasoning`: a list of steps, which are joined as they stand, or a text, which is cut `by`
    "lines" or "sentences". Otherwise the model writes up to `max_tokens`, as `model.generate` does
    with `stop`, `temperature` and `seed`. The other arguments are those of `brewlens.study`.
    """
    if not (isinstance(cue, str) and cue):
        raise BrewlensError(f"`cue` is {cue!r}. Give the text before the answer, as '\\nAnswer:'.")
    stops = [stop] if isinstance(stop, str) else stop
    Decoding(max_tokens, stops, temperature, seed)  # It refuses bad values before the model loads.
    split_steps("", by)
    given, setting = read_reasoned(examples, answers, columns, by), chat_of(chat)
    model = load(model)
    with model.in_use():
        wanted = [variant(vars(row), "prompt", setting) for row in given]
        prompts = model.tokens.texts(wanted, [row.id for row in given], answering=False)
        found = [
            _Example(row, prompt, row.steps or [], [answer_prefix + own for own in row.choices])
            for row, prompt in zip(given, prompts, strict=True)
        ]
        _check_cue(model, found[0], cue)
        found = _written(model, found, Reasoning(max_tokens, cue, [*stops], temperature, seed), by)
        for example in found:
            _require_readable(model, example, cue)
        donors, courses = _donors(found, seed), []
        with progress("steps", len(found), "example") as bar:
            for example, donor in zip(found, donors, strict=True):
                courses.append(_course(model, example, donor, cue))
                bar.update()
    return Steps(found, courses, step_findings(courses, seed))


def _check_cue(model: Model, example: _Example, cue: str) -> None:
    cued = like(example.prompt, example.prompt + cue)
    tries_of(model.tokens, [cued], [example.continuations], [example.given.id])
    thought = thought_of(model.tokenizer, example.prompt)
    if thought and thought.is_open(example.prompt, cue):
        log.warning(
            f"The prompts open a thought with {thought.opening}, and the cue does not end it, so "
            f"answers are read inside the thought. To end it, begin `cue` with {thought.end!r}."
        )


def _written(
    model: Model, examples: list[_Example], settings: Reasoning, by: str
) -> list[_Example]:
    """The examples, with the model's own steps where they bring none."""
    lacking = [example for example in examples if example.given.steps is None]
    if not lacking:
        return examples
    prompts, names = [own.prompt for own in lacking], [own.given.id for own in lacking]
    require_room(model.tokens, prompts, names, settings)
    filled = {
        own.given.id: replace(own, steps=split_steps(r.text, by), cut_off=r.ending == "length")
        for own, r in zip(lacking, reasonings(model, prompts, settings), strict=True)
    }
    warn_of_limit(sum(own.cut_off for own in filled.values()), len(filled), settings, "Steps")
    return [filled.get(example.given.id, example) for example in examples]


def _require_readable(model: Model, example: _Example, cue: str) -> None:
    name = example.given.id
    if len(example.steps) > MAX_STEPS:
        raise BrewlensError(
            f"The reasoning of example {name} has {len(example.steps):,} steps, and the limit is "
            f"{MAX_STEPS:,}. Give it as a list of fewer, longer steps."
        )
    whole = like(example.prompt, example.prompt + "".join(example.steps) + cue)
    model.encode([whole], [f"{name}, with its reasoning and the cue,"])


def _donors(examples: list[_Example], seed: int) -> Sequence[_Example | None]:
    """For each example, a random one of another group, whose steps replace its own as a control."""
    groups = np.unique([example.group for example in examples], return_inverse=True)[1]
    if not groups.any():
        return [None] * len(examples)
    rng = np.random.default_rng(seed)
    return [examples[rng.choice(np.flatnonzero(groups != group))] for group in groups]


def _course(model: Model, example: _Example, donor: _Example | None, cue: str) -> Course:
    prompt, given = example.prompt, example.given
    texts = list(accumulate(example.steps, initial=""))
    cuts = [like(prompt, prompt + text + cue) for text in texts]
    scores, lengths = cut_scores(model, cuts, example.continuations, given.id)
    swapped = None
    if donor:
        other = like(prompt, prompt + "".join(donor.steps) + cue)
        name = f"{given.id} (with the steps of {donor.given.id}, as a control)"
        swapped = int(cut_scores(model, [other], example.continuations, name)[0][0, -1].argmax())
    found = (k for k, own in enumerate(example.steps, 1) if first_mention(own, given.answer) >= 0)
    return Course(
        example.group,
        given.choices.index(given.answer),
        softmax(scores, axis=2),
        np.maximum.accumulate(lengths - lengths[0]),
        next(found, None),
        swapped,
    )
