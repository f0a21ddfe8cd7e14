"""The skipping and re-injection grids through the engine, against a full batched pass per arm."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import REPEATS, measure
from brewlens.causal.injections.paper import REINJECTION, SKIPPING
from brewlens.causal.samples import Sample
from brewlens.causal.trials import SampleStates, Trial, merged_arms
from brewlens.engine.edits import Edit
from brewlens.engine.model import Model
from brewlens.engine.passes.selection import tolerance

GRIDS = {"skipping": SKIPPING, "reinjection": REINJECTION}
#: Appendix F.2 and F.4.
SETTINGS: Any = {
    "skipping": {"offsets": [2, 4, 6], "alphas": [0.3]},
    "reinjection": {"offsets": [-4, -3, -2], "alphas": [0.3, 0.5]},
}


def compare(
    model: Model, prompts: list[str], hidden: np.ndarray, batch: int = 16
) -> dict[str, dict[str, Any]]:
    """Time each grid both ways, shams included, and fail unless the logits agree.

    `hidden` is the prompts' captured states. FPCL and FJC are set to the paper's mean depths.
    """
    fpcl, fjc = int(0.14 * model.n_layers), model.n_layers // 2
    samples = [Sample(str(i), text, "", "", fpcl=fpcl, fjc=fjc) for i, text in enumerate(prompts)]
    states = list(map(SampleStates, samples, hidden))
    results = {}
    for name, grid in GRIDS.items():
        trials = [
            t
            for i, own in enumerate(states)
            for t in grid.trials(own, states[i - 1], grid.conditions(SETTINGS))
        ]
        ours = measure(partial(through_engine, model, trials), REPEATS)
        plain = measure(partial(pass_per_arm, model, trials, batch), REPEATS)
        difference = float(np.abs(ours.result - plain.result).max())
        if not difference <= tolerance(model.dtype, plain.result):
            raise AssertionError(f"{name}: the two ways' logits differ by {difference:.2g}.")
        results[name] = {
            "arms": len(_by_arm(trials)),
            "engine_seconds": ours.runs,
            "pass_per_arm_seconds": plain.seconds,
            "largest_difference": difference,
        }
    return results


def through_engine(model: Model, trials: Sequence[Trial]) -> np.ndarray:
    prompts, arms, rows = merged_arms(trials)
    return model.intervene(prompts, arms).logits[rows]


@torch.no_grad()
def pass_per_arm(model: Model, trials: Sequence[Trial], batch: int) -> np.ndarray:
    """Length-sorted batches, the head on the last token only, and one pass for all `none` arms."""
    prompts = list(dict.fromkeys(trial.prompt for trial in trials))
    encoded = dict(zip(prompts, model.encode(prompts), strict=True))
    answer_ids, found = model.answer_ids(prompts), {}
    for key, arm in _by_arm(trials).items():
        arm.sort(key=lambda trial: len(encoded[trial.prompt]))
        for start in range(0, len(arm), batch):
            part = arm[start : start + batch]
            edits = [edit for trial in part for edit in trial.edits]
            logits = _hooked_pass(model.module, [encoded[trial.prompt] for trial in part], edits)
            rows = logits[:, answer_ids].float().cpu().numpy()
            found |= {(key, t.sample.id): row for t, row in zip(part, rows, strict=True)}
    return np.stack([found[_arm_key(trial), trial.sample.id] for trial in trials])


def _hooked_pass(module: Any, prompts: list[list[int]], edits: list[Edit]) -> Tensor:
    """`edits` is empty, or has one edit per prompt, all alike but for their vectors."""
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, prompts)), batch_first=True)
    last = list(range(len(prompts))), [len(prompt) - 1 for prompt in prompts]
    blocks = next(part for part in module.modules() if isinstance(part, torch.nn.ModuleList))

    def hook(_block: Any, _args: Any, output: Tensor) -> None:
        if not edits:
            return
        own = output[last].float()
        new = torch.from_numpy(np.stack([edit.vector for edit in edits])).to(own.device)
        if edits[0].mode == "norm_match":
            new = new * own.norm(dim=1, keepdim=True) / new.norm(dim=1, keepdim=True)
        output[last] = torch.lerp(own, new, edits[0].alpha).to(output.dtype)

    # Padding on the right needs no mask: no token attends to a later one.
    with blocks[edits[0].layer if edits else 0].register_forward_hook(hook):
        final = module.base_model(ids.to(module.device), use_cache=False).last_hidden_state
    return module.get_output_embeddings()(final[last])


def _arm_key(trial: Trial) -> object:
    return (trial.condition, trial.arm) if trial.edits else None


def _by_arm(trials: Sequence[Trial]) -> dict[object, list[Trial]]:
    arms: dict[object, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        arms[_arm_key(trial)][trial.sample.id] = trial
    return {key: list(arm.values()) for key, arm in arms.items()}
