"""The check on load: test the engines against the model and each other, then choose."""

import logging
from collections.abc import Sequence
from inspect import getmodule
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.mixing import NotCovered
from brewlens.engine.edits import Place
from brewlens.engine.loading.provenance import couples_rows
from brewlens.engine.passes.fast import FastEngine
from brewlens.engine.passes.plan import Plan
from brewlens.engine.passes.readout import Readout
from brewlens.engine.passes.reference import ReferenceEngine
from brewlens.engine.passes.trees import Tree

log = logging.getLogger(__name__)


class Engine(Protocol):
    """An engine works on one batch of token ids. Batching and checks are the caller's."""

    name: str

    def capture(self, prompts: list[list[int]], answer_ids: list[int]) -> tuple[Tensor, Readout]:
        """Last-token block outputs [n, L, d], and the model's own logits."""

    def states_at(
        self, prompts: list[list[int]], back: Ints, places: Sequence[Place]
    ) -> list[Tensor]:
        """Values [n, width] of `places` (in forward order), `back` tokens before the end."""

    def branch(self, trees: Sequence[Tree]) -> Tensor:
        """Block outputs [tails, L, d] at the end of each tail. A prompt is computed once."""

    def prefill(self, prompts: list[list[int]], reach: int = 0) -> Any:
        """What all passes over these prompts share, if they edit at most `reach` tokens back."""

    def resume(self, prefix: Any, plan: Plan, answer_ids: list[int]) -> Readout:
        """The logits of each pass in the plan."""

    def final_states(self, prefix: Any, plan: Plan) -> Tensor:
        """The last block's output [passes, d] at the last token of each pass."""

    def unembed(self, states: Tensor) -> Tensor:
        """All logits [n, vocabulary] of residual-stream vectors [n, d], on the head's device."""

    def read(self, states: Tensor, answer_ids: list[int]) -> Readout:
        """The logits of `unembed`, reduced to a read-out."""

    def lens(self, states: Tensor, answer_ids: Sequence[int]) -> Tensor:
        """Answer logits of residual-stream vectors [n, d]."""


def tolerance(dtype: torch.dtype, logits: np.ndarray) -> float:
    """How far two correct computations of these logits may differ."""
    # Pythia's logits all lie near 1,000, where float32 cannot hold to 1e-3.
    return max(1e-3, max(1e-5, 8 * torch.finfo(dtype).eps) * float(np.abs(logits).max()))


@torch.no_grad()
def choose(reference: ReferenceEngine, wanted: str, tokens: list[int]) -> Engine:
    """The engine to use, tested on `tokens`, which are any text of a dozen tokens or more."""
    structure = reference.structure
    short = next(n for n in range(4, 10) if structure.regime(n) == structure.regime(9))
    prompts, answer_ids = [tokens[:9], tokens[:short], tokens[2:11]], sorted(set(tokens))
    hidden, output = reference.capture(prompts, answer_ids)
    if not (hidden.isfinite().all() and np.isfinite(output.logits).all()):
        raise non_finite(structure.dtype, "on a test prompt")
    allowed = tolerance(structure.dtype, output.logits)
    if np.abs(reference.lens(hidden[:, -1], answer_ids).numpy() - output.logits).max() > allowed:
        raise BrewlensError(
            f"The logits of {type(structure.module).__name__} do not follow from its last block's "
            "output alone, so patching that output would mislead. Use a standard decoder."
        )
    if wanted == "nnsight":
        return reference

    try:
        return _tried(reference, prompts, _trial_plan(hidden.numpy()), answer_ids, allowed)
    except NotCovered as objection:
        if wanted == "fast":
            raise BrewlensError(
                f"Cannot use engine 'fast' with this model: {objection}. Use 'auto' or 'nnsight'."
            ) from objection
        log.warning("Engine: nnsight, which is slower, because %s.", objection)
        return reference


def _tried(
    reference: ReferenceEngine,
    prompts: list[list[int]],
    plan: Plan,
    answer_ids: list[int],
    allowed: float,
) -> FastEngine:
    """The fast engine, if it gives this model's logits. No architecture is known by name."""
    structure = reference.structure
    if not hasattr(getmodule(type(structure.blocks[0])), "ALL_ATTENTION_FUNCTIONS"):
        raise NotCovered("its blocks do not attend through transformers' attention interface")
    if couples_rows(structure.module):
        raise NotCovered("LLM.int8 would let the prompts of a batch affect each other")
    fast, expected = FastEngine(structure), reference.resume(prompts, plan, answer_ids)
    try:
        found = fast.resume(fast.prefill(prompts), plan, answer_ids)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # How blocks say that they need a real mask, a cache or whole sequences.
        raise NotCovered(f"its blocks do not run on packed tokens ({error!r:.200})") from error
    difference = np.maximum(
        np.abs(found.logits - expected.logits).max(),
        np.abs(found.other_logit - expected.other_logit).max(),
    )
    if not difference <= allowed:
        raise NotCovered(f"the fast engine's logits differ from nnsight's by {difference:.2g}")
    log.info("Engine: fast (logits within %.1e of nnsight's).", difference)
    return fast


def non_finite(dtype: torch.dtype, where: str) -> BrewlensError:
    fix = "Use dtype bfloat16 or float32" if dtype == torch.float16 else "Check the model's weights"
    return BrewlensError(f"The model gave non-finite activations {where} in {dtype}. {fix}.")


def finite(values: Floats, dtype: torch.dtype, where: str = "in its logits") -> Floats:
    """The values as they are, or the error of `non_finite` if one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise non_finite(dtype, where)
    return values


def _trial_plan(hidden: np.ndarray) -> Plan:
    """For each prompt a clean pass, and one with another prompt's state at some depth."""
    prompts = np.arange(len(hidden))
    layers = np.linspace(0, max(hidden.shape[1] - 2, 0), len(prompts)).astype(int)
    return Plan.of_patches(np.tile(prompts, 2), layers, hidden[prompts - 1, layers])
