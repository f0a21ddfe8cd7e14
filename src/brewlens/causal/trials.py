"""A trial is one arm of one condition on one sample: a row of results, and the edits behind it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brewlens.causal.samples import Sample
from brewlens.core.arrays import Floats
from brewlens.engine.edits import Arm, Edit, Mode

#: The `causal` section of the config.
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Condition:
    """Where and how a treatment and its shams edit."""

    target: str
    offset: int | None
    mode: Mode
    alpha: float = 1.0


@dataclass(frozen=True)
class Trial:
    sample: Sample
    prompt: str
    condition: Condition
    #: The first layer that the condition edits.
    layer: int
    arm: str
    edits: Arm
    source_layer: int | None = None
    donor: str | None = None


@dataclass(frozen=True)
class States:
    """A sample with its [L, d] hidden states."""

    sample: Sample
    hidden: Floats


def injection_modes(target: str, offset: int, alphas: Sequence[float]) -> list[Condition]:
    """Appendix F's ways to put a state into another layer."""
    return [
        Condition(target, offset, "replace"),
        Condition(target, offset, "norm_match"),
        *(Condition(target, offset, "blend", float(alpha)) for alpha in alphas),
    ]


def inject(
    own: States, donor: States | None, prompt: str, condition: Condition, source: int, layer: int
) -> Iterator[Trial]:
    """The state of layer `source` put into `layer`, and its shams. No such layer, no trials."""
    if not 0 <= layer < len(own.hidden):
        return

    def trial(arm: str, vector: Floats | None, lender: str | None = None) -> Trial:
        edits = [] if vector is None else [Edit(layer, condition.mode, vector, condition.alpha)]
        return Trial(own.sample, prompt, condition, layer, arm, edits, source, lender)

    yield trial("treatment", own.hidden[source])
    yield trial("none", None)
    if donor is not None:
        yield trial("random_donor", donor.hidden[source], donor.sample.id)
    if condition.mode == "blend":
        yield trial("scale_only", np.zeros_like(own.hidden[source]))


def merged_arms(trials: Sequence[Trial]) -> tuple[list[str], list[list[Arm]], list[int]]:
    """Each distinct prompt with its arms, and where each trial stands among all those arms.

    A prompt's trials without edits share one arm.
    """
    arms: dict[str, list[Arm]] = defaultdict(list)
    slots = []
    for trial in trials:
        own = arms[trial.prompt]
        if not own:
            own.append([])
        if trial.edits:
            own.append(trial.edits)
        slots.append(len(own) - 1 if trial.edits else 0)
    starts = dict(zip(arms, np.cumsum([0, *map(len, arms.values())]).tolist(), strict=False))
    rows = [starts[trial.prompt] + slot for trial, slot in zip(trials, slots, strict=True)]
    return list(arms), list(arms.values()), rows


def layer_at(depth: float, n_layers: int) -> int:
    """The layer nearest to a depth, which is layer / L."""
    return min(math.floor(depth * n_layers + 0.5), n_layers - 1)
