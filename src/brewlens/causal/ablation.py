"""Directional ablation (F.6, Table 23): remove what attention writes towards the wrong answer."""

from collections.abc import Iterator, Sequence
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

    def trials(
        self, samples: Sequence[Sample], crossovers: Sequence[int | None]
    ) -> Iterator[Trial]:
        """For those of `samples` that have a crossover layer."""
        if samples:
            ids = self.model.answer_ids([one.prompt for one in samples], self.task.continuations)
            directions = self.model.answer_directions(ids)
            for sample, crossover in zip(samples, crossovers, strict=True):
                if crossover is not None:
                    yield from self._arms(sample, crossover, directions)

    def _arms(self, sample: Sample, first: int, directions: Floats) -> Iterator[Trial]:
        """Project d = γ ⊙ (W_U[wrong] - W_U[correct]) out of attention's output; and controls."""
        own = contrasts([sample], self.task)[0] @ directions
        random = generator(self.seed, "direction", sample).standard_normal(len(own), np.float32)
        arms: dict[str, tuple[Site, Floats, str | None]] = {
            "treatment": ("attention", own, None),
            "mlp": ("mlp", own, None),
            "random_direction": ("attention", random, None),
            "mlp_random_direction": ("mlp", random, None),
        }
        if donor := self._donor(sample):
            lent = contrasts([donor], self.task)[0] @ directions
            arms["random_donor"] = "attention", lent, donor.id
            arms["mlp_random_donor"] = "mlp", lent, donor.id
        for condition, stop in ((AT_CROSSOVER, first + 1), (ONWARDS, self.model.n_layers)):
            yield Trial(sample, sample.prompt, condition, first, "none", [])
            for arm, (site, axis, lender) in arms.items():
                edits = [Edit(i, "project_out", axis, site=site) for i in range(first, stop)]
                yield Trial(sample, sample.prompt, condition, first, arm, edits, donor=lender)

    def _donor(self, sample: Sample) -> Sample | None:
        """A sample with another answer and another output, which shares neither if one can.

        A shared token is half of the treatment's axis, and the reverse mistake is all of it.
        """
        own = {sample.answer, sample.output}
        others = [other for other in self.pool if other.output != sample.output]
        for shared in (0, 1):
            usable = [one for one in others if len(own & {one.answer, one.output}) == shared]
            if (position := pick_donor(sample, usable, self.seed)) is not None:
                return usable[position]
        return None
