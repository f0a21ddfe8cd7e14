"""The tuned lens, which a run has if the config gives it a text to train on."""

from brewlens.lenses.lens import OptionalLens

TUNED_LENS = OptionalLens(
    "tuned_lens",
    "Tuned lens",
    "#882255",
    "brewlens.stages.passes.tuned_lens",
    lambda settings: settings["tuned_lens"]["text"],
)
