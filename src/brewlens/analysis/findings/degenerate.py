"""Studies whose numbers mean nothing, however they fall."""

import numpy as np

from brewlens.analysis.findings.bands import UNCORRECTED
from brewlens.analysis.findings.evidence import Evidence, Subset
from brewlens.outcomes.priors import NEARLY_ALL

#: The null then equals the data, so it refutes nothing either.
GUESSABLE = "guessable"
#: Each kind, and how a sentence names it.
KINDS = {
    GUESSABLE: "a choice's place in the prompt, its length or its text gives the answer away",
    "constant_output": "the model's output is constant",
    "outside_answers": "most outputs lie outside the answer set",
    "small_classes": "the classes are too small for the folds",
    "at_chance": "the model cannot be told from chance",
}
#: An output is constant if this share of the samples get it.
CONSTANT = 0.98
#: Classes with fewer examples than there are folds may hold up to this share of the examples.
RARE = 0.1


def degeneracy(evidence: Evidence, everyone: Subset) -> str | None:
    """The first of KINDS that fits."""
    traced, sizes, small = evidence.traced, evidence.class_sizes, evidence.too_small
    task, outputs, n_answers = traced.task, traced.outputs, traced.task.n_choices
    if not task.fixed and everyone.deal.kept() >= NEARLY_ALL:
        return GUESSABLE
    if traced.samples["output"].unique_counts().to_numpy().max() >= CONSTANT * len(outputs):
        return "constant_output"
    if task.kind != "open" and np.mean(outputs == n_answers) > 0.5:
        return "outside_answers"
    # Other tasks go without probes where their answers are rare.
    if traced.single_tokens and (
        np.count_nonzero(~small) < 2 or sizes[small].sum() > RARE * sizes.sum()
    ):
        return "small_classes"
    # Chance is what these outputs would score on other samples' answers. A model that is below
    # the best guess may still follow its prompt. No correction: this only withholds support.
    said, true = (np.eye(n_answers + 1)[codes] for codes in (outputs, traced.labels))
    if task.fixed:
        together = ((said - said.mean(axis=0)) * (true - true.mean(axis=0))).sum(axis=1)
    else:
        together = np.subtract(*everyone.beside_null(said[:, :n_answers, None]))[:, 0]
    lead = everyone.mean(together[:, None]).band().at(UNCORRECTED)
    return None if lead.low[0] > 0 else "at_chance"
