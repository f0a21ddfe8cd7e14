"""Directional ablation (F.6, Table 23): remove what attention writes towards the wrong answer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from brewlens.causal.rewrite import contrasts, wrong_answers
from brewlens.causal.samples import Sample, donor_pool, generator, pick_donor
from brewlens.causal.trials import Condition, Trial
from brewlens.core.arrays import Floats
from brewlens.core.task import Task
from brewlens.engine.edits import Edit, Site

if TYPE_CHECKING:
    from brewlens.engine.model import Model

DECODING = "vocabulary"
AT_CROSSOVER = Condition("crossover", 0, "project_out")
ONWARDS = Condition("crossover onwards", 0, "project_out")


class Ablations:
    """Describes the ablations of one model on one task, with donors from `samples`."""

    def __init__(self, model: "Model", task: Task, samples: Sequence[Sample], seed: int) -> None:
        self.model, self.task, self.seed = model, task, seed
        self.pool = donor_pool(wrong_answers(samples, task), seed)

    def trials(self, samples: Sequence[Sample], crossovers: Mapping[str, int]) -> Iterator[Trial]:
        """For those of `samples` whose id has a crossover layer."""
        if chosen := [sample for sample in samples if sample.id in crossovers]:
            ids = self.model.answer_ids([one.prompt for one in chosen], self.task.continuations)
            directions = self.model.answer_directions(ids)
            for sample in chosen:
                yield from self._arms(sample, crossovers[sample.id], directions)

    def _arms(self, sample: Sample, first: int, directions: Floats) -> Iterator[Trial]:
        """Project d = γ ⊙ (W_U[wrong] - W_U[correct]) out of attention's output; and controls."""
        own = contrasts([sample], self.task)[0] @ directions
        random = generator(self.seed, "direction", sample).standard_normal(len(own), np.float32)
        arms: dict[str, tuple[Site, Floats, str | None]] = {
            "treatment": ("attention", own, None),
            "mlp": ("mlp", own, None),
            "random_direction": ("attention", random, None),
        }
        if donor := self._donor(sample):
            lent = contrasts([donor], self.task)[0] @ directions
            arms["random_donor"] = "attention", lent, donor.id
        for condition, stop in ((AT_CROSSOVER, first + 1), (ONWARDS, self.model.n_layers)):
            yield Trial(sample, sample.prompt, condition, first, "none", [])
            for arm, (site, axis, lender) in arms.items():
                edits = [Edit(i, "project_out", axis, site=site) for i in range(first, stop)]
                yield Trial(sample, sample.prompt, condition, first, arm, edits, donor=lender)

    def _donor(self, sample: Sample) -> Sample | None:
        # The reverse mistake would lend the treatment's own axis.
        reverse = sample.answer, sample.output
        usable = [other for other in self.pool if (other.output, other.answer) != reverse]
        position = pick_donor(sample, usable, self.seed)
        return None if position is None else usable[position]
