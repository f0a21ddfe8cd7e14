"""Every public call obeys CUDA's rules of placement, and gives what it gives on the CPU.

Pretended GPUs show nothing of kernels, precision, memory or speed. A real one is used if present.
To cover a new call, add a line to CALLS.
"""

import json
from functools import cache

import accelerate
import numpy as np
import polars.selectors as cs
import pytest
import torch
from pretend_gpu import MixedDevices, PretendGPUs, place
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens.engine.edits import Edit

PROMPTS = ["x = 1\nThe value of x is ", "x = 2\ny = x\nThe value of y is "]
ROWS = [{"prompt": f"x = {n}\nx is ", "answer": n % 2} for n in range(20)]
PAIRS = [
    {"prompt": f"x={a} x=", "answer": a, "counterfactual": f"x={b} x=", "counterfactual_answer": b}
    | {"digit": a, "counterfactual_digit": b}
    for a, b in ("12", "34")
]
VECTOR = np.linspace(-1, 1, 32, dtype=np.float32)
ARMS = [
    [Edit(0, "replace", VECTOR), Edit(2, "blend", VECTOR, alpha=0.5, site="mlp")],
    [Edit(1, "project_out", VECTOR, site="attention"), Edit(2, "norm_match", VECTOR)],
]
EARLIER = [[Edit(layer, "add", VECTOR, alpha=1.0, position=1) for layer in (0, 2)]]
QUICK = {
    "evaluation": {"folds": 2},
    "statistics": {"resamples": 10, "permutations": 10},
    "causal": {"max_samples": 2, "max_controls": 1, "patching": {"max_samples": 2}},
}


def numbers(frame):
    return frame.select(cs.float()).to_numpy()


def patched(**options):
    return lambda model: numbers(brewlens.patch(model, PAIRS, **options))


def written(model):
    arms = [*ARMS, [Edit(2, "add", VECTOR, position=brewlens.ALL)]]
    options = {"arms": arms, "max_new_tokens": 4, "temperature": 0.5}
    stop = model.generate(PROMPTS, **options)[0].text[:1]
    return np.hstack([reply.tokens for reply in model.generate(PROMPTS, stop=stop, **options)])


def traced_through_a_tuned_lens(model):
    lens = brewlens.fit_tuned_lens(model, [f"x = {n} " * 5 for n in range(16)], tokens=256, steps=1)
    assert json.loads(brewlens.trace(model, PROMPTS[0], tuned_lens=lens).to_json())
    return numbers(lens.kl)


def probed(model):
    hidden = model.capture([row["prompt"] for row in ROWS]).hidden
    labels = [row["answer"] for row in ROWS]
    device = str(model.structure.device)
    return brewlens.fit_probes(hidden, labels, device=device).predict_proba(hidden)


def studied(model):
    study = brewlens.study(model, ROWS, answers=["0", "1"], **QUICK).intervene()
    return numbers(study.table("lens_accuracy"))


#: Each takes a model and gives numbers. A name starts with the public functions that it calls.
CALLS = {
    "load capture": lambda model: model.capture(PROMPTS).logit_lens,
    "capture, earlier": lambda model: model.capture(PROMPTS, position=1).output.logits,
    "score": lambda model: model.score(PROMPTS, [["1", "one", "only"]] * 2),
    "decode": lambda model: model.decode(model.capture(PROMPTS).hidden, "x is ").logits,
    "intervene": lambda model: model.intervene(PROMPTS, [ARMS, ARMS]).logits,
    "intervene, earlier": lambda model: model.intervene(PROMPTS, [EARLIER, ARMS]).logits,
    "generate": written,
    "trace_steps": lambda model: numbers(
        brewlens.trace_steps(model, ROWS[:2], "=", max_tokens=3).table
    ),
    "patch heads": patched(site="head"),
    "patch directly": patched(site="mlp", direct=True),
    "patch a path": patched(site="head", receivers=[(2, 0, "q"), (2, 1, "v")]),
    "patch_map": lambda model: numbers(brewlens.patch_map(model, PAIRS).table),
    "patch by role": patched(site="neuron", roles=["digit", "last"], layers=[1, 2], metric="kl"),
    "patch probabilities": patched(site="block", roles=["digit"], metric="prob_diff"),
    "probe": lambda model: numbers(brewlens.probe(model, ROWS, folds=2).intervene(4).table),
    "attention_pattern": lambda model: brewlens.attention_pattern(model, PROMPTS[0], 2, 1).weights,
    "fit_readout": lambda model: np.int64(brewlens.fit_readout(model, ROWS).predict(PROMPTS)),
    "fit_tuned_lens trace": traced_through_a_tuned_lens,
    "fit_probes": probed,
    "find_circuit": lambda model: numbers(brewlens.find_circuit(model, PAIRS, size=231).edges),
    "check_circuit": lambda model: numbers(
        brewlens.check_circuit(model, PAIRS, nodes=["a0.h1", "m0", "a2.h3", "m2"]).table
    ),
    "study": studied,
}
WITHOUT_TENSORS = {"load_circuit", "open_study", "read_examples", "to_latex"}


@cache
def model_on(gpus, engine):
    """With two GPUs, the last block, the final norm and the head are on the second."""
    module = tiny_module(layers=3)
    parts = ["embed_tokens", "rotary_emb", "layers.0", "layers.1", "layers.2", "norm"]
    names = [*(f"model.{part}" for part in parts), "lm_head"]
    places = {name: gpus - 1 if index > 3 else 0 for index, name in enumerate(names) if gpus}
    for name, gpu in places.items():
        part = module.get_submodule(name)
        for tensor in (*part.parameters(), *part.buffers()):
            place(tensor, gpu)
    if gpus == 2:
        accelerate.dispatch_model(module, places)
    return brewlens.load(module, tokenizer=tiny_tokenizer(), engine=engine)


@cache
def on_cpu(name):
    return CALLS[name](model_on(0, "fast"))


@pytest.mark.parametrize(("gpus", "engine"), [(1, "fast"), (2, "fast"), (2, "nnsight")])
@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_each_operation_on_one_device(name, gpus, engine, monkeypatch):
    expected = on_cpu(name)
    monkeypatch.setattr(accelerate.big_modeling, "check_cuda_p2p_ib_support", lambda: True)
    # Not torch.cuda.is_available, whose answer libraries would cache for later tests.
    for module in ("probe", "cross_fit"):
        monkeypatch.setattr(f"brewlens.lenses.{module}.pick_device", torch.device)
    with PretendGPUs():
        model = model_on(gpus, engine)
        assert (
            len({weight.device for weight in model.module.parameters() if weight.is_cuda}) == gpus
        )
        found = CALLS[name](model)
    assert np.size(found)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("engine", ["fast", "nnsight"])
@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_the_same_on_a_real_card(name, engine):
    model = brewlens.load(tiny_module(layers=3).cuda(), tokenizer=tiny_tokenizer(), engine=engine)
    np.testing.assert_allclose(CALLS[name](model), on_cpu(name), rtol=1e-3, atol=1e-3)


def test_every_public_function_has_a_call():
    functions = {name for name in brewlens.__all__ if name.islower()} - WITHOUT_TENSORS
    assert functions <= {word for name in CALLS for word in name.split()}


def test_a_tensor_that_is_left_on_the_cpu_is_caught():
    with PretendGPUs(), pytest.raises(MixedDevices):
        model_on(1, "fast").module(torch.tensor([[1, 2]]))
