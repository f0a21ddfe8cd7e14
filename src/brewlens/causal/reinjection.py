"""Re-injection (F.4): does the FPCL state, put into a late layer, finish an Unresolved sample?"""

from collections.abc import Iterator, Sequence

from brewlens.causal.samples import Sample, of_outcome
from brewlens.causal.trials import Condition, Settings, States, Trial, inject, injection_modes

DECODING = "answers"


def choose(samples: Sequence[Sample], settings: Settings) -> list[Sample]:
    return [
        *of_outcome(samples, "unresolved", settings["max_samples"], settings["seed"]),
        *of_outcome(samples, "resolved", settings["max_controls"], settings["seed"]),
    ]


def conditions(settings: Settings) -> list[Condition]:
    offsets, alphas = settings["reinjection"]["offsets"], settings["reinjection"]["alphas"]
    return [each for k in offsets for each in injection_modes(f"L{k:+d}", k, alphas)]


def trials(own: States, donor: States | None, settings: Settings) -> Iterator[Trial]:
    assert own.sample.fpcl is not None
    for condition in conditions(settings):
        assert condition.offset is not None
        layer = len(own.hidden) + condition.offset
        yield from inject(own, donor, own.sample.prompt, condition, own.sample.fpcl, layer)
