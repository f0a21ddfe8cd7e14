"""When an answer settles along a reasoning, and the verdicts on that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from brewlens.analysis.findings.claims import SUPPORTED, Claim, Untestable, Wording
from brewlens.analysis.findings.family import beats, findings_of
from brewlens.core.arrays import Doubles, Floats, Ints

HELPS = Wording("helps", "the reasoning helps", "the reasoning does not help")
SETTLES_EARLY = Wording(
    "settles_early",
    "the answer settles before the reasoning ends",
    "the answer does not settle before the reasoning ends",
)
OVERPROCESSING = Wording(
    "overprocessing",
    "right answers are lost along the reasoning",
    "right answers are not lost along the reasoning",
)
#: A null takes at most so many other examples for each one.
_DEALS = 200


@dataclass(frozen=True)
class Course:
    """One example along its reasoning. Step 0 has none of it, and the last step all."""

    #: Examples of one group count as one.
    group: str
    #: The index of the true answer among the example's choices.
    answer: int
    #: [steps + 1, L, choices]
    probs: Floats
    #: [steps + 1]: the tokens of the reasoning up to each step.
    tokens: Ints
    #: The first step whose text has the true answer.
    first_mention: int | None = None
    #: The best answer after another example's steps.
    swapped: int | None = None

    @cached_property
    def best(self) -> Ints:
        return np.asarray(self.probs[:, -1].argmax(axis=1))

    @property
    def right(self) -> bool:
        return bool(self.best[-1] == self.answer)

    @property
    def settled(self) -> int:
        return _settled(self.best)

    @property
    def lost(self) -> bool:
        """Whether the best answer was right at some step, and is wrong at the end."""
        return not self.right and self.answer in self.best

    def share_after(self, step: int) -> float:
        """The share of the reasoning's tokens that follow a step."""
        return float(1 - self.tokens[step] / self.tokens[-1]) if self.tokens[-1] else 0.0

    def steps_at(self, fractions: Doubles) -> Ints:
        """The last step that is complete at each of these fractions of the reasoning's steps."""
        return np.floor(fractions * (len(self.probs) - 1) + 1e-9).astype(np.int64)


def step_findings(courses: Sequence[Course], seed: int) -> pl.DataFrame:
    """The findings on the claims `helps` and `settles_early`.

    The second is tested only once the first is supported, so each gets the family's whole level.
    """
    helps = findings_of([_helps(courses)])
    settles: Claim | Untestable
    if helps["verdict"][0] == SUPPORTED:
        settles = _settles_early(courses, np.random.default_rng(seed))
    else:
        reason = "a model that ignores its reasoning settles at once, and this one may do that"
        settles = Untestable(SETTLES_EARLY, reason, "It is tested only where the reasoning helps.")
    return pl.concat([helps, findings_of([settles])])


def overprocessing(courses: Sequence[Course]) -> pl.DataFrame:
    """Are examples that end wrong right on the way, more often than a false answer would be?

    The false answers are those of the other examples, less the one that the model ends on.
    """
    given = np.bincount(
        [course.answer for course in courses], minlength=max(c.probs.shape[2] for c in courses)
    )
    wrong, chance = [], []
    for course in (course for course in courses if not course.right):
        others = given[: course.probs.shape[2]].copy()
        others[course.answer] -= 1
        others[course.best[-1]] = 0
        if others.any():
            wrong.append(course)
            chance.append(others[np.unique(course.best)].sum() / others.sum())
    if len({course.group for course in wrong}) < 2:
        reason = "it takes two examples that end wrong, and other answers to deal them"
        return findings_of([Untestable(OVERPROCESSING, reason, "Add harder examples.")])
    subject = "of the examples that end wrong, {rate} were right at an earlier step"
    lost, groups = [course.lost for course in wrong], [course.group for course in wrong]
    return findings_of([beats(OVERPROCESSING, lost, {"dealt answers": chance}, groups, subject)])


def _helps(courses: Sequence[Course]) -> Claim | Untestable:
    if any(course.swapped is None for course in courses):
        reason = "its control takes the steps of another example, and there is none"
        return Untestable(HELPS, reason, "The data are too few: add examples.")
    controls = {
        "no reasoning": [course.best[0] == course.answer for course in courses],
        "another example's steps": [course.swapped == course.answer for course in courses],
    }
    right, groups = [course.right for course in courses], [course.group for course in courses]
    claim = beats(HELPS, right, controls, groups, "after its steps the model is right on {rate}")
    helped = _helped(courses)
    copied = sum(c.first_mention is not None and c.first_mention <= c.settled for c in helped)
    note = (
        f"In {copied:,} of the {len(helped):,} examples that it turns right, the text has the "
        "answer by the step at which that settles, so the model may only copy it."
    )
    return replace(claim, notes=[note] * bool(copied))


def _settles_early(courses: Sequence[Course], rng: np.random.Generator) -> Claim:
    """Answers that merely drift, or that all tend to one, also agree with the last for a while.

    So the null gives each example the answers that another had along the way, and its own last.
    """
    helped, dealt = _helped(courses), []
    for course in helped:
        drawn = (courses[index] for index in rng.permutation(len(courses))[:_DEALS])
        fractions = np.linspace(0, 1, len(course.best))[1:-1]
        paths = [
            [course.best[0], *other.best[other.steps_at(fractions)], course.best[-1]]
            for other in drawn
            if other.group != course.group
        ]
        shares = [course.share_after(_settled(np.array(path))) for path in paths]
        dealt.append(np.mean(shares or course.share_after(course.settled)))
    return beats(
        SETTLES_EARLY,
        [course.share_after(course.settled) for course in helped],
        {"other examples' answers along the way": dealt},
        [course.group for course in helped],
        "where the reasoning turns the answer right, {rate} of its tokens come after that settles",
    )


def _helped(courses: Sequence[Course]) -> list[Course]:
    return [course for course in courses if course.right and course.best[0] != course.answer]


def _settled(best: Ints) -> int:
    """The first step from which the best answer is the last one."""
    return int(np.flatnonzero(best != best[-1]).max(initial=-1)) + 1
