"""Time TransformerLens's patching. `patching.py` runs this with the Python of that tool's venv."""

import sys
import time
from importlib.metadata import version

import numpy as np
import pandas as pd
import torch
from transformer_lens import TransformerBridge, patching

name, problem, solution = sys.argv[1:]
given = np.load(problem)
torch.set_grad_enabled(False)
model = TransformerBridge.boot_transformers(name, dtype=torch.float32)
prompts, twins = (
    torch.tensor(given[key], device=model.cfg.device) for key in ("prompt", "counterfactual")
)
rows = np.arange(len(prompts))


def logit_diff(logits: torch.Tensor) -> torch.Tensor:
    return logits[rows, -1, given["answer"]] - logits[rows, -1, given["counterfactual_answer"]]


model(prompts)  # Warm up.
start = time.perf_counter()
_, cache = model.run_with_cache(prompts)
found = {"version": version("transformer-lens"), "cache_seconds": time.perf_counter() - start}
for site, sweep, activation in (
    ("block", patching.get_act_patch_resid_pre, "resid_post"),  # A block's output, as in ours.
    ("head", patching.get_act_patch_attn_head_out_all_pos, "z"),
):
    sample = {"index_axis_names": None, "index_df": pd.DataFrame(given[site]), "reduce": "none"}
    start = time.perf_counter()
    differences = sweep(model, twins, cache, logit_diff, activation_name=activation, **sample)
    found[f"{site}_seconds"] = time.perf_counter() - start
    found[site] = differences.values.cpu().numpy()
np.savez(solution, **found)
