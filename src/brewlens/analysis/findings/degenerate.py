"""Studies whose numbers mean nothing, however they fall."""

import numpy as np

from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.core.grouping import codes
from brewlens.outcomes.chance import above_zero, beats_chance
from brewlens.outcomes.priors import NEARLY_ALL

#: The null then equals the data, so it refutes nothing either.
GUESSABLE = "guessable"
AT_CHANCE = "at_chance"
#: Each kind, and how a sentence names it.
KINDS = {
    GUESSABLE: "a choice's place in the prompt, its length or its text gives the answer away",
    "constant_output": "the model's output is constant",
    "outside_answers": "most outputs lie outside the answer set",
    "small_classes": "the classes are too small for the folds",
    AT_CHANCE: "the model cannot be told from chance",
}
#: What to do about each kind.
CURES = {
    GUESSABLE: "Balance the data, so that no place, length or text marks the answer.",
    "constant_output": "Try another prompt or a stronger model.",
    "outside_answers": "See what the model writes, in `outcomes`, and fit the answers to that.",
    "small_classes": "The data are too few: add examples of the rare answers, or leave them out.",
    AT_CHANCE: "First find a model or a prompt that beats chance on this task.",
}
#: An output is constant if this share of the samples get it.
CONSTANT = 0.98
#: Classes with fewer examples than there are folds may hold up to this share of the examples.
RARE = 0.1


def degeneracy(evidence: Evidence, everyone: Subset) -> str | None:
    """The first of KINDS that fits this study, or None if it is not degenerate."""
    traced, sizes, small = evidence.traced, evidence.class_sizes, evidence.too_small
    task, outputs, n_answers = traced.task, traced.outputs, traced.task.n_choices
    if not task.fixed and everyone.shuffle.kept() >= NEARLY_ALL:
        return GUESSABLE
    if traced.samples["output"].unique_counts().to_numpy().max() >= CONSTANT * len(outputs):
        return "constant_output"
    if not task.kind.open and np.mean(outputs == n_answers) > 0.5:
        return "outside_answers"
    # Other tasks go without probes where their answers are rare.
    if traced.single_tokens and (
        np.count_nonzero(~small) < 2 or sizes[small].sum() > RARE * sizes.sum()
    ):
        return "small_classes"
    # Chance is what these outputs would score on other samples' answers. A model that is below
    # the best guess may still follow its prompt. No correction: this only withholds support.
    programs = codes(everyone.clusters.members)
    if task.fixed:
        return None if beats_chance(traced.labels, outputs, programs) else AT_CHANCE
    said = (outputs[:, None] == np.arange(n_answers)).astype(float)
    lead = np.subtract(*everyone.beside_null(said[:, :, None]))[:, 0]
    return None if above_zero(lead, programs) else AT_CHANCE
