"""What to change so that an open claim is decided.

A run that is enlarged until it decides errs more often than 5%, so each step asks for a new seed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from brewlens.causal.budget import Coverage


@dataclass(frozen=True)
class Supply:
    """Where a study's samples come from, and what holds their number down."""

    #: How many examples the task has, if a claim may rest on fewer.
    examples: int | None = None
    #: `benchmark.samples_per_config`, if the run generated the task.
    per_config: int | None = None
    #: By claim, for those whose experiment a setting can cap.
    coverage: Mapping[str, Coverage] = field(default_factory=dict)

    def next_step(self, claim: str, n: int, needed: int | None) -> str:
        """The advice for a claim that rests on `n` samples and would be decided by `needed`."""
        if needed is None:
            return "More samples are unlikely to decide it, if the estimates stay as they are."
        growth, covered = needed / n, self.coverage.get(claim)
        if covered is None or not covered.capped:
            return self._more_examples(n, growth)
        wanted, setting = math.ceil(covered.taken * growth), covered.setting
        capped = f"The run took {covered.taken:,} of {covered.eligible:,} eligible samples."
        if wanted <= covered.eligible:
            seed = f"{setting.partition('.')[0]}.seed"
            return f"{capped} Raise `{setting}` to {wanted}, with a new `{seed}`."
        more = self._more_examples(n, wanted / covered.eligible)
        return f"{capped} Set `{setting}` to null, though that alone will not do. {more}"

    def _more_examples(self, n: int, growth: float) -> str:
        if self.per_config:
            return (
                f"Raise `benchmark.samples_per_config` from {self.per_config} to "
                f"{math.ceil(self.per_config * growth)}, with a new `benchmark.seed`."
            )
        now = self.examples or n
        return (
            f"The data are too few: it would take about {rounded(now * growth, now):,} new "
            f"examples in place of these {now:,}."
        )


def rounded(size: float, beyond: int) -> int:
    """A number of samples to two digits, and more than `beyond`."""
    return max(int(float(f"{size:.2g}")), beyond + 1)
