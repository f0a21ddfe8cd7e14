"""Directional ablation (F.6, Table 23): remove what attention writes towards the wrong answer."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brewlens.causal.intervention import SELECTION, Intervention
from brewlens.causal.rewrite import contrasts, crossover, wrong_answers
from brewlens.causal.samples import Sample, donor_pool, generator, pick_donor
from brewlens.causal.trials import Condition, SampleStates, Trial
from brewlens.core.arrays import Floats
from brewlens.core.settings import Grids
from brewlens.core.task import Task
from brewlens.engine.edits import Edit, Site

if TYPE_CHECKING:
    from brewlens.engine.model import Model

AT_CROSSOVER = Condition("crossover", 0, "project_out")
ONWARDS = Condition("crossover onwards", 0, "project_out")


class AttentionAblation(Intervention):
    """Does the answer come back when attention cannot write the wrong one at the crossover?"""

    name = "ablation"
    title = "removing the wrong answer from attention"
    decoding = "vocabulary"
    # The other component's arm is a rival, not a sham.
    shams = ("none", "random_donor", "random_direction", SELECTION)
    conditions = (AT_CROSSOVER, ONWARDS)

    def primary(self, settings: Grids, targets: Collection[str]) -> Condition:
        return AT_CROSSOVER


class MlpAblation(AttentionAblation):
    """The same question for the MLP. Its arms are stored with attention's, after `mlp_`."""

    name = "mlp_ablation"
    title = "removing the wrong answer from the MLP"
    experiment = AttentionAblation.name

    def claimed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The MLP's arms, under the names that attention's have."""
        arm = pl.col("arm")
        own = rows.filter(arm.str.starts_with("mlp") | (arm == "none"))
        return own.with_columns(arm.replace("mlp", "treatment").str.strip_prefix("mlp_"))


ATTENTION_ABLATION, MLP_ABLATION = AttentionAblation(), MlpAblation()


class AblationTrials:
    """Describes both ablations of one model on one task, with donors from `samples`."""

    def __init__(self, model: "Model", task: Task, samples: Sequence[Sample], seed: int) -> None:
        self.model, self.task, self.seed = model, task, seed
        self.pool = donor_pool(wrong_answers(samples, task), seed)

    def of(self, states: Sequence[SampleStates], grid: Collection[Sample]) -> Iterator[Trial]:
        """The trials of the samples that have a crossover. Those in `grid` get both conditions."""
        if not states:
            return
        samples, hidden = [own.sample for own in states], np.stack([own.hidden for own in states])
        ids = self.model.answer_ids([one.prompt for one in samples], self.task.continuations)
        directions = self.model.answer_directions(ids)
        # The stored states give the crossovers without a pass.
        logits = self.model.logit_lens(hidden, ids)
        gap = np.einsum("nlk,nk->nl", logits, contrasts(samples, self.task))
        for sample, first in zip(samples, crossover(gap).tolist(), strict=True):
            if first >= 0:
                stops = {AT_CROSSOVER: first + 1}
                stops |= {ONWARDS: self.model.n_layers} if sample in grid else {}
                yield from self._arms(sample, first, stops, directions)

    def _arms(
        self, sample: Sample, first: int, stops: dict[Condition, int], directions: Floats
    ) -> Iterator[Trial]:
        """Project d = γ ⊙ (W_U[wrong] - W_U[correct]) out of each component, beside the shams."""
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
        for condition, stop in stops.items():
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
