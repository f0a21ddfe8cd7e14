"""The control for choosing by the answer: the same experiment, for an answer that is false.

FJC is picked because CSD says the answer there, so that state yields it more often than a donor's
does, whether or not the answer is true. Only the gain beyond a false answer's is an effect.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from brewlens.causal.samples import Sample
from brewlens.causal.trials import Trial
from brewlens.core.arrays import Ints
from brewlens.core.grouping import members
from brewlens.outcomes.groups import logged_groups
from brewlens.outcomes.labels import verdicts_of
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria
from brewlens.outcomes.trajectories import Trajectories

log = logging.getLogger(__name__)

#: The arms that are run for a false answer too, and their names there.
ARMS = {
    "treatment": "selection",
    "random_donor": "selection_donor",
    "mlp": "mlp_selection",
    "mlp_random_donor": "mlp_selection_donor",
}


def false_answers(answers: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
    """The answers permuted within groups so that none stays, which keeps how common each is.

    An answer that fills more than half of a group cannot move everywhere; the rest get -1.
    """
    drawn = np.empty_like(answers)
    for rows in members(groups):
        true, false = answers[rows], rng.permutation(answers[rows])
        for i in rng.permutation(len(rows)):
            if false[i] == true[i]:
                partners = np.flatnonzero((true != true[i]) & (false != true[i]))
                j = rng.choice(partners) if len(partners) else i
                false[[i, j]] = false[[j, i]]
        drawn[rows] = false
    return np.where(drawn == answers, -1, drawn)


def with_false_answers(
    samples: Sequence[Sample], traced: Trajectories, criteria: Criteria, seed: int
) -> list[Sample]:
    """Each sample with a false answer, and the onsets and outcome that the lenses give that."""
    task, groups = traced.task, logged_groups(traced.task, traced.samples)
    drawn = false_answers(traced.labels, groups.codes, np.random.default_rng(seed))
    possible = verdicts_of(traced, criteria)
    row_of = {name: row for row, name in enumerate(traced.samples["id"])}

    def relabelled(sample: Sample) -> Sample:
        at = row_of[sample.id], drawn[row_of[sample.id]]
        fpcl, fjc = (possible.layers[name][at] for name in ("fpcl", "fjc"))
        return replace(
            sample,
            answer=task.answers[at[1]],
            outcome=OUTCOMES[possible.outcome[at]],
            fpcl=None if np.isnan(fpcl) else int(fpcl),
            fjc=None if np.isnan(fjc) else int(fjc),
            original=sample,
        )

    found = [relabelled(sample) for sample in samples if drawn[row_of[sample.id]] >= 0]
    if len(found) < len(samples):
        log.info(
            "%d samples of %s get no false answer: most of their group has the same answer.",
            len(samples) - len(found),
            task.name,
        )
    return found


def as_run(trials: Iterable[Trial]) -> Iterator[Trial]:
    """All of a true answer's trials; of a false answer's, those in ARMS under their names."""
    for trial in trials:
        if trial.sample.original is None:
            yield trial
        elif trial.arm in ARMS:
            yield replace(trial, arm=ARMS[trial.arm])
