"""Studies whose numbers mean nothing, however they fall."""

import numpy as np

from brewlens.analysis.findings.bands import UNCORRECTED
from brewlens.analysis.findings.evidence import Evidence, Subset

#: Each kind, and how a sentence names it.
KINDS = {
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
    outputs, n_answers = traced.task.labels(traced.samples["output"]), len(traced.task.answers)
    if traced.samples["output"].unique_counts().to_numpy().max() >= CONSTANT * len(outputs):
        return "constant_output"
    if np.mean(outputs == n_answers) > 0.5:
        return "outside_answers"
    if np.count_nonzero(~small) < 2 or sizes[small].sum() > RARE * sizes.sum():
        return "small_classes"
    # Chance is what these outputs would score on other samples' answers. A model that is below
    # the best guess may still follow its prompt. No correction: this only withholds support.
    said, true = (np.eye(n_answers + 1)[codes] for codes in (outputs, traced.labels))
    together = ((said - said.mean(axis=0)) * (true - true.mean(axis=0))).sum(axis=1)
    lead = everyone.mean(together[:, None]).band().at(UNCORRECTED)
    return None if lead.low[0] > 0 else "at_chance"
