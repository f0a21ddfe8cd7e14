"""Plain capture and CSD, as baselines. Same weights, dtype and threads as ours."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.engine.model import Model


@torch.no_grad()
def capture(model: Model, prompts: list[str], batch: int = 8) -> np.ndarray:
    """Padded batches with `output_hidden_states`. The last layer comes after the final norm."""
    encoded, states = model.encode(prompts), []
    for start in range(0, len(encoded), batch):
        rows = [torch.tensor(ids) for ids in encoded[start : start + batch]]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(model.module.device)
        lengths = torch.tensor([len(row) for row in rows], device=ids.device)
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        output = model.module(ids, attention_mask=mask, output_hidden_states=True, use_cache=False)
        last = [layer[range(len(rows)), lengths - 1].float() for layer in output.hidden_states[1:]]
        states.append(torch.stack(last, dim=1).cpu())
    return torch.cat(states).numpy()


@torch.no_grad()
def csd(
    model: Model, hidden: np.ndarray, targets: list[str], batch: int, last_only: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """A hooked pass per layer for each batch: subtracted answer logits and non-answer mass.

    With `batch=1` this is Appendix D.2 to the letter. `last_only` spares the head the other
    positions, which a plain call to the model does not.
    """
    module, answer_ids = model.module, model.answer_ids(targets)
    blocks = next(part for part in module.modules() if isinstance(part, torch.nn.ModuleList))
    logits = np.empty((*hidden.shape[:2], len(answer_ids)), np.float32)
    mass = np.empty(hidden.shape[:2], np.float32)
    encoded, by_length = model.encode(targets), defaultdict(list)
    for sample, target in enumerate(encoded):
        by_length[len(target)].append(sample)

    def run(ids: Tensor) -> Tensor:
        if not last_only:
            return module(ids, use_cache=False).logits[:, -1].float()
        # `logits_to_keep` passes the head a strided slice, which saves no time on a CPU.
        final = module.base_model(ids, use_cache=False).last_hidden_state
        return module.get_output_embeddings()(final[:, -1].contiguous()).float()

    for samples in by_length.values():
        for start in range(0, len(samples), batch):
            rows = samples[start : start + batch]
            ids = torch.tensor([encoded[row] for row in rows], device=module.device)
            baseline = run(ids)[:, answer_ids]
            for layer, block in enumerate(blocks):
                states = torch.from_numpy(hidden[rows, layer]).to(module.device)

                def patch(_block: Any, _args: Any, output: Tensor, states: Tensor = states) -> None:
                    output[:, -1] = states

                with block.register_forward_hook(patch):
                    patched = run(ids)
                logits[rows, layer] = (patched[:, answer_ids] - baseline).cpu().numpy()
                mass[rows, layer] = 1 - patched.softmax(dim=1)[:, answer_ids].sum(1).cpu().numpy()
    return logits, mass
