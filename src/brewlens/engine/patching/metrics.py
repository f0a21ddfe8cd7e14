"""The metrics by which patching and circuits score a next-token prediction.

Each is a differentiable function of the logits, so that one definition serves both to measure a
pass and to follow its gradient.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.engine.edits import require_known

Metric = Literal["logit_diff", "prob_diff", "kl"]
METRIC_NAMES: dict[Metric, str] = {
    "logit_diff": "logit difference",
    "prob_diff": "probability difference",
    "kl": "KL divergence",
}
#: Fills up a set of answers that is smaller than the largest one beside it.
NO_TOKEN = -1
#: The least KL divergence that float32 tells from zero.
_KL_FLOOR = 1e-5


def require_metric(metric: object) -> None:
    require_known("metric", metric, get_args(Metric))


def answer_sets(sides: Sequence[tuple[Sequence[int], Sequence[int]]]) -> Ints:
    """Each row's answers and its counterfactual's, as one array [rows, 2, largest set]."""
    largest = max((len(tokens) for both in sides for tokens in both), default=0)
    sets = np.full((len(sides), 2, largest), NO_TOKEN, np.int64)
    for row, both in zip(sets, sides, strict=True):
        for side, tokens in zip(row, both, strict=True):
            distinct = list(dict.fromkeys(tokens))  # A token listed twice must not count twice.
            side[: len(distinct)] = distinct
    return sets


def narrowed(sets: Ints) -> tuple[Ints, Ints]:
    """The distinct tokens of these answer sets, and the sets as indices into those tokens."""
    tokens = np.unique(sets[sets != NO_TOKEN])
    return tokens, np.where(sets == NO_TOKEN, NO_TOKEN, tokens.searchsorted(sets))


def metric_values(
    metric: Metric, logits: Tensor, sets: Ints, prompt_logits: Tensor | None = None
) -> Tensor:
    """The metric of each row of `logits`, [rows, tokens], in float32 or better.

    `sets` is what `answer_sets` gives, and indexes the columns of `logits`. For `logit_diff` those
    may be any tokens that include the answers; the other two need the whole vocabulary. `kl` reads
    no answers, and measures how far each row is from its row of `prompt_logits`.
    """
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if metric == "kl":
        assert prompt_logits is not None
        own, patched = prompt_logits.to(logits).log_softmax(dim=1), logits.log_softmax(dim=1)
        # A token that the model rules out has a logit of -inf, and adds nothing.
        return (own.exp() * (own - patched).masked_fill(own.isneginf(), 0)).sum(dim=1)
    columns = torch.as_tensor(sets, device=logits.device)
    chosen = logits.gather(1, columns.clamp(min=0).flatten(1)).view(columns.shape)
    totals = chosen.masked_fill(columns == NO_TOKEN, -torch.inf).logsumexp(dim=2)
    if metric == "prob_diff":
        totals = (totals - logits.logsumexp(dim=1, keepdim=True)).exp()
    return totals[:, 0] - totals[:, 1]


class Scorer:
    """One metric of the passes over a batch of pairs. Pair i has the prompts 2i and 2i + 1."""

    def __init__(self, metric: Metric, sets: Ints, dtype: torch.dtype) -> None:
        self.metric, self.sets = metric, sets
        self._prompt_logits: Tensor | None = None
        logit_rounding = max(1e-3, 16 * torch.finfo(dtype).eps)
        #: [pairs]: how far rounding alone can move the metric.
        self.rounding = np.full(len(sets), logit_rounding)

    def unpatched(self, logits: Tensor) -> Floats:
        """The metric of all prompts, from their whole logits. It comes before any other call."""
        if self.metric == "kl":
            self._prompt_logits = logits[::2].clone()
            self.rounding = np.maximum(self.rounding**2, _KL_FLOOR)
        elif self.metric == "prob_diff":
            # A probability's error is in proportion to it, and the answers may be unlikely.
            both = self.sets.reshape(len(self.sets), 1, -1).repeat(2, axis=0)
            against_none = np.concatenate([both, np.full_like(both, NO_TOKEN)], axis=1)
            mass = metric_values("prob_diff", logits, against_none).cpu().numpy()
            self.rounding = self.rounding * mass.reshape(-1, 2).max(axis=1)
        return self.of_logits(logits, np.arange(len(logits)))

    def of_logits(self, logits: Tensor, prompts: Ints) -> Floats:
        """The metric of passes over these prompts, from their whole logits."""
        own = None if self._prompt_logits is None else self._prompt_logits[prompts // 2]
        return metric_values(self.metric, logits, self.sets[prompts // 2], own).cpu().numpy()
