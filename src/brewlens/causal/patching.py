"""Activation patching around FJC (F.1, F.5): does a state carry the answer into another prompt?"""

from collections.abc import Iterator, Sequence

from brewlens.causal.samples import Sample, draw
from brewlens.causal.trials import Condition, Settings, States, Trial, inject

DECODING = "vocabulary"


def choose(samples: Sequence[Sample], settings: Settings) -> list[Sample]:
    joint = (sample for sample in samples if sample.fjc is not None)
    return draw(joint, settings["patching"]["max_samples"], settings["seed"])


def conditions(settings: Settings) -> list[Condition]:
    return [Condition(f"FJC{k:+d}", k, "replace") for k in settings["patching"]["offsets"]]


def trials(own: States, donor: States | None, settings: Settings) -> Iterator[Trial]:
    """The state at FJC + offset replaces the same layer of a prompt that holds no code."""
    fjc, prompt = own.sample.fjc, own.sample.neutral_prompt
    assert fjc is not None
    assert prompt is not None
    for condition in conditions(settings):
        assert condition.offset is not None
        layer = fjc + condition.offset
        yield from inject(own, donor, prompt, condition, source=layer, layer=layer)
