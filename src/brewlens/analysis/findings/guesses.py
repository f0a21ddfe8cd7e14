"""Ways to answer that ignore the question. A model must beat them all to do its task."""

import numpy as np

from brewlens.analysis.findings.evidence import Evidence
from brewlens.core.arrays import Bools, Doubles
from brewlens.outcomes import priors

#: The best guess is sought among this many of the commonest answers, or of the first places.
_GUESSES = 10


def guesses(evidence: Evidence) -> dict[str, Doubles]:
    """By what a sentence calls it: each sample's chance that the guess is right."""
    traced = evidence.traced
    task, samples = traced.task, traced.samples
    if task.kind != "choices":
        texts, labels = np.array(task.answers), traced.labels
        if not task.fixed:
            texts, labels = np.unique(samples["answer"].to_numpy(), return_inverse=True)
        common = np.argsort(-np.bincount(labels), kind="stable")[:_GUESSES]
        return {f'always answering "{texts[k]}"': (labels == k).astype(float) for k in common}
    offered, stands = task.offered(samples), priors.places(task, samples)
    size = priors.lengths(task, samples)

    def picking(marked: Bools) -> Doubles:
        """Any marked choice, or any at all in a row without one."""
        among = np.where(marked.any(axis=1, keepdims=True), marked, offered)
        return np.asarray(among[np.arange(len(among)), traced.labels] / among.sum(axis=1))

    places = range(min(stands.max() + 1, _GUESSES))
    return {
        "a random choice": picking(offered),
        **{f"always taking choice {place + 1}": picking(stands == place) for place in places},
        "the last choice": picking(stands == offered.sum(axis=1, keepdims=True) - 1),
        "the shortest choice": picking(size == np.nanmin(size, axis=1, keepdims=True)),
        "the longest choice": picking(size == np.nanmax(size, axis=1, keepdims=True)),
        "the choice that is most often an answer": evidence.baseline_right("majority"),
    }
