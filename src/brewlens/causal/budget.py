"""How many samples an experiment takes.

The primary condition, which decides the claim, may take all. The grid, which is the samples that
get every condition, has only a few.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Cap(NamedTuple):
    """A config key that limits samples, and the sizes of a grid when it is left at `auto`."""

    key: str
    usual: int
    #: For a task on which the model is not shown to beat chance, where no claim can be supported.
    few: int


SAMPLES = Cap("causal.max_samples", 20, 5)
CONTROLS = Cap("causal.max_controls", 10, 3)
PATCHED = Cap("causal.patching.max_samples", 60, 15)
PAIRS = Cap("counterfactuals.max_samples", 10, 10)


class Coverage(NamedTuple):
    """The samples that a claim could use, those that it got, and the config key that caps them."""

    eligible: int
    taken: int
    setting: str
    #: The number that this key would hold more data to, if any.
    cap: int | None = None

    @property
    def capped(self) -> bool:
        return self.taken < self.eligible


@dataclass(frozen=True)
class Choice(Generic[T]):
    """The samples that an experiment takes. `grid` are the first of `taken`."""

    #: These get the primary condition.
    taken: Sequence[T]
    #: These get every other condition as well.
    grid: Sequence[T]
    coverage: Coverage


@dataclass(frozen=True)
class Budget:
    """The caps of one model on one task."""

    #: The config, or as much of it as holds `causal.all_eligible` and the caps that are used.
    config: Mapping[str, Any]
    beats_chance: bool

    def choose(self, cap: Cap, eligible: Sequence[T]) -> Choice[T]:
        """Take from the start of `eligible`, which must be in random order."""
        setting: Any = reduce(getitem, cap.key.split("."), self.config)
        if setting != "auto":
            most, in_grid = setting, setting
        elif not self.config["causal"]["all_eligible"]:
            most, in_grid = cap.usual, cap.usual
        elif self.beats_chance:
            most, in_grid = None, cap.usual
        else:
            most, in_grid = cap.few, cap.few
        taken = eligible[:most]
        lasting = None if setting == "auto" and self.config["causal"]["all_eligible"] else most
        return Choice(taken, taken[:in_grid], Coverage(len(eligible), len(taken), cap.key, lasting))
