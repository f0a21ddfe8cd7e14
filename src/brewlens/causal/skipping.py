"""Layer skipping (F.2, §3.3): does the FJC state, put into a later layer, undo overprocessing?"""

from collections.abc import Iterator, Sequence

from brewlens.causal.samples import Sample, of_outcome
from brewlens.causal.trials import Condition, Settings, States, Trial, inject, injection_modes

DECODING = "answers"
#: §3.3's direct replacement: the head reads the FJC state itself.
FINAL = Condition("final", None, "replace")


def choose(samples: Sequence[Sample], settings: Settings) -> list[Sample]:
    return [
        *of_outcome(samples, "overprocessed", settings["max_samples"], settings["seed"]),
        *of_outcome(samples, "resolved", settings["max_controls"], settings["seed"]),
    ]


def conditions(settings: Settings) -> list[Condition]:
    offsets, alphas = settings["skipping"]["offsets"], settings["skipping"]["alphas"]
    return [*(each for k in offsets for each in injection_modes(f"FJC{k:+d}", k, alphas)), FINAL]


def trials(own: States, donor: States | None, settings: Settings) -> Iterator[Trial]:
    fjc = own.sample.fjc
    assert fjc is not None
    for condition in conditions(settings):
        layer = len(own.hidden) - 1 if condition.offset is None else fjc + condition.offset
        yield from inject(own, donor, own.sample.prompt, condition, source=fjc, layer=layer)
