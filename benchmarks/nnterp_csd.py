"""Time nnterp's `patchscope_lens`. `stages.py` runs this with the Python of nnterp's own venv."""

import sys
import time

import numpy as np
import torch
from nnterp import StandardizedTransformer
from nnterp.interventions import TargetPrompt, patchscope_lens

name, dtype, problem, solution = sys.argv[1:]
given = np.load(problem)
model = StandardizedTransformer(name, dtype=getattr(torch, dtype))
targets = [TargetPrompt(str(text), -1) for text in given["targets"]]
latents = torch.from_numpy(given["hidden"]).transpose(0, 1).to(getattr(torch, dtype))
patchscope_lens(model, target_patch_prompts=targets, layers=[0], latents=latents[:1])  # Warm up.
start = time.perf_counter()
probs = patchscope_lens(model, target_patch_prompts=targets, latents=latents)
seconds = time.perf_counter() - start
np.savez(solution, seconds=seconds, probs=probs[..., given["answer_ids"]].float().numpy())
