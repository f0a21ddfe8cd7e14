"""A trial is one arm of one condition on one sample: a row of results, and the edits behind it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brewlens.causal.samples import Sample
from brewlens.core.arrays import Floats
from brewlens.engine.edits import Arm, Mode


@dataclass(frozen=True)
class Condition:
    """Where and how a treatment and its shams edit."""

    target: str
    offset: int | None
    mode: Mode
    alpha: float = 1.0


@dataclass(frozen=True)
class Trial:
    """One edited pass of `prompt`, which is scored against the answer of `sample`."""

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
class SampleStates:
    """A sample with its [L, d] hidden states."""

    sample: Sample
    hidden: Floats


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
