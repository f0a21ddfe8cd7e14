"""Ways to answer that ignore the question. A model must beat them all to do its task."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Contrast
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.core.arrays import Bools, Doubles, Ints
from brewlens.outcomes import priors
from brewlens.outcomes.trajectories import Trajectories

#: The best guess is sought among this many of the commonest answers, or of the first places.
_GUESSES = 10
#: Copying is a control only if it is wrong on so many programs. Fewer could support no model.
_COPYING_FAILS = 20
_NO_COPY = -1


def guesses(evidence: Evidence) -> dict[str, Doubles]:
    """Each sample's chance of being right under each guess, by the guess's name in a sentence."""
    traced = evidence.traced
    task, samples = traced.task, traced.samples
    if not task.kind.picks_choice:
        texts, labels = np.array(task.answers), traced.labels
        if not task.fixed:
            texts, labels = np.unique(samples["answer"].to_numpy(), return_inverse=True)
        common = np.argsort(-np.bincount(labels), kind="stable")[:_GUESSES]
        return {f'always answering "{texts[k]}"': (labels == k).astype(float) for k in common}
    offered, place_of = task.offered(samples), priors.places(task, samples)
    size = priors.lengths(task, samples)

    def picking(marked: Bools) -> Doubles:
        """The chance of being right by picking a marked choice, or any in a row without one."""
        among = np.where(marked.any(axis=1, keepdims=True), marked, offered)
        return np.asarray(among[np.arange(len(among)), traced.labels] / among.sum(axis=1))

    places = range(min(place_of.max() + 1, _GUESSES))
    return {
        "a random choice": picking(offered),
        **{f"always taking choice {place + 1}": picking(place_of == place) for place in places},
        "the last choice": picking(place_of == offered.sum(axis=1, keepdims=True) - 1),
        "the shortest choice": picking(size == np.nanmin(size, axis=1, keepdims=True)),
        "the longest choice": picking(size == np.nanmax(size, axis=1, keepdims=True)),
        "the choice that is most often an answer": evidence.baseline_right("majority"),
    }


@dataclass(frozen=True)
class Copying:
    """Giving an answer that stands in the prompt: the first, the last, or the counterfactual's.

    Overall accuracies cannot tell that from doing the task, since the two often agree. So they are
    compared where they do not.
    """

    #: By which is copied: each sample's copied answer, or _NO_COPY. Empty for listed choices.
    copied: dict[str, Ints]
    labels: Ints
    programs: pl.Series

    @classmethod
    def of(cls, traced: Trajectories) -> "Copying":
        task, samples, copied = traced.task, traced.samples, {}
        for end, step in (("first", 1), ("last", -1)) if task.fixed else ():
            places = np.array(
                [
                    [priors.first_mention(prompt[::step], each[::step]) for each in task.answers]
                    for prompt in samples["prompt"]
                ]
            )
            named = places >= 0
            if named.all(axis=1).mean() < priors.NEARLY_ALL:
                nearest = np.where(named, places, np.inf).argmin(axis=1)
                copied[end] = np.where(named.any(axis=1), nearest, _NO_COPY)
        if copied and "counterfactual_answer" in samples:
            # A coin toss between two branches' values beats both ends, which are neither.
            other = task.labels_of(samples, "counterfactual_answer")
            stands = (named & (np.arange(task.n_choices) == other[:, None])).any(axis=1)
            copied["counterfactual"] = np.where(stands, other, _NO_COPY)
        return cls(copied, traced.labels, samples["program"])

    def controls(
        self, says: Bools, among: Subset
    ) -> tuple[dict[str, tuple[Contrast, Contrast]], list[str]]:
        """How often `says` [n, answers, L] is the right answer, and how often the copied one.

        Also gives a sentence on any control that had to be dropped.
        """
        if not self.copied:
            return {}, ["Copying is no control here, since the answers are listed or open."]
        found, dropped = {}, []
        for end, copied in self.copied.items():
            rows = np.flatnonzero(among.rows & (copied != _NO_COPY) & (copied != self.labels))
            if self.programs[rows].n_unique() >= _COPYING_FAILS:
                mean = among.programs.of(self.programs[rows]).mean
                rates = mean(says[rows, self.labels[rows]]), mean(says[rows, copied[rows]])
                found[f"copying the prompt's {end} answer"] = rates
            elif (copied != _NO_COPY).any():
                dropped.append(end)
        note = (
            f"This does not rule out copying the prompt's {' or '.join(dropped)} answer, which "
            f"fails on fewer than {_COPYING_FAILS} programs."
        )
        return found, [note] * bool(dropped)
