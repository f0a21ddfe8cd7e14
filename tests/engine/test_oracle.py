"""Both engines against plain hooked forward passes. Runs on CUDA when there is one."""

from functools import cache

import numpy as np
import pytest
import torch
from hooks import hooked_logits, hooked_states
from scipy.special import logsumexp, softmax
from tiny import tiny_module, tiny_tokenizer

from brewlens.engine.edits import Edit
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.engine.passes import products
from brewlens.engine.passes.components import NotDecomposable
from brewlens.engine.passes.mlps import mlps_in_place

pytestmark = pytest.mark.cuda
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Mixed lengths, a repeat, shared beginnings, and one prompt that begins another.
PROMPTS = [
    'def f(x):\n    return x\n\ny = f(7)\n# The value of y is "',
    'x = 3\n# The value of x is "',
    'def f(x):\n    return x + 1\n\nresult = f(2)\n# The value of result is "',
    'x = 3\n# The value of x is "',
    'x = 3\n# The value of x is "3"\n# The value of x is "',
]
TARGETS = [prompt.splitlines()[-1] for prompt in PROMPTS[:4]] + ['"']
PLAIN = {"head_dim": ..., "num_key_value_heads": ...}
FAST = {
    "llama": {},
    "qwen2": {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 2},
    "qwen3": {},
    "mistral": {"sliding_window": 4},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gemma2": {
        "attn_logit_softcapping": 0.5,
        "final_logit_softcapping": 2.0,
        "sliding_window": 4,
        "_attn_implementation": "eager",
    },
    "gemma3_text": {"sliding_window": 4, "sliding_window_pattern": 2},
    "olmo2": {},
    "phi3": {"sliding_window": 6},
    "cohere": {"logit_scale": 0.3},
    "gpt_neox": PLAIN,
    "mixtral": {"num_local_experts": 4},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 4},
    # Its window is longer than the check on load, and only its mask tells of it.
    "phimoe": {"num_local_experts": 4, "sliding_window": 12, "lm_head_bias": True},
}
OTHERS = {
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 16},
    "bloom": PLAIN,
    "mamba": {"state_size": 4},
}
CASES = [(name, "fast") for name in FAST] + [
    (name, "nnsight") for name in ["llama", "qwen2", "qwen3", "gpt2", "gemma2", "gpt_neox", *OTHERS]
]
every_case = pytest.mark.parametrize(("name", "engine"), CASES)


@cache
def pair(name, engine):
    """Our model, and an untouched copy for the oracle."""
    ours, plain = (tiny_module(name, **(FAST | OTHERS)[name]).to(DEVICE) for _ in range(2))
    wanted = "nnsight" if name in FAST and engine == "nnsight" else "auto"
    model = Model(ours, tiny_tokenizer(), wanted)
    assert model.engine_name == engine
    return model, plain


def assert_readout(found, logits, answer_ids):
    logits = np.asarray(logits, np.float64)
    np.testing.assert_allclose(found.logits, logits[..., answer_ids], atol=1e-3)
    others = np.delete(logits, answer_ids, axis=-1)
    np.testing.assert_allclose(found.other_logit, logsumexp(others, axis=-1), atol=1e-3)
    mass = 1 - softmax(logits, axis=-1)[..., answer_ids].sum(axis=-1)
    np.testing.assert_allclose(found.non_answer_mass, mass, atol=1e-3)
    top = np.take_along_axis(logits, found.top_token[..., None], axis=-1)[..., 0]
    np.testing.assert_allclose(top, logits.max(axis=-1), atol=1e-3)


def assert_capture_and_csd(model, plain, prompts, targets, layers):
    ids, answer_ids = model.encode(prompts), model.answer_ids(prompts)
    states = model.capture(prompts)
    hidden = np.stack([hooked_states(plain, prompt) for prompt in ids])
    np.testing.assert_allclose(states.hidden, hidden, atol=1e-4 * np.abs(hidden).max())
    assert_readout(states.output, [hooked_logits(plain, prompt) for prompt in ids], answer_ids)

    csd = model.decode(states.hidden, targets)
    for sample, target in enumerate(model.encode(targets)):
        edits = [Edit(layer, "replace", hidden[sample, layer]) for layer in layers]
        patched = np.stack([hooked_logits(plain, target, [edit]) for edit in edits])
        assert_readout(csd.raw[sample, layers], patched, answer_ids)
        subtracted = (patched - hooked_logits(plain, target))[:, answer_ids]
        np.testing.assert_allclose(csd.logits[sample, layers], subtracted, atol=1e-3)
    np.testing.assert_allclose(csd.raw.logits[:, -1], states.output.logits, atol=1e-3)

    as_last = Edit(model.n_layers - 1, "replace", hidden[0, 1])
    lens = hooked_logits(plain, ids[0], [as_last])[answer_ids]
    np.testing.assert_allclose(states.logit_lens[0, 1], lens, atol=1e-3)


@every_case
def test_capture_csd_and_logit_lens(name, engine):
    assert_capture_and_csd(*pair(name, engine), PROMPTS, TARGETS, [0, 1, 2, 3])


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_real_smollm2(engine):
    from transformers import AutoModelForCausalLM

    name = "HuggingFaceTB/SmolLM2-135M"
    model = load(name, dtype="float32", device=DEVICE, engine=engine)
    plain = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(DEVICE)
    assert_capture_and_csd(model, plain, PROMPTS[:2], TARGETS[:2], [0, 11, 23, 29])


def test_real_pythia_is_fast_though_its_logits_lie_near_a_thousand():
    from transformers import AutoModelForCausalLM

    name = "EleutherAI/pythia-70m"
    model = load(name, dtype="float32", device=DEVICE, engine="fast")
    exact = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float64).to(DEVICE)
    expected = [
        hooked_logits(exact, ids)[model.answer_ids(PROMPTS)] for ids in model.encode(PROMPTS)
    ]
    np.testing.assert_allclose(model.capture(PROMPTS).output.logits, expected, rtol=1e-5)


@every_case
def test_random_edits(name, engine):
    model, plain = pair(name, engine)
    rng = np.random.default_rng(0)
    sites = ["block"] if name in {"opt", "mamba"} else ["block", "attention", "mlp"]
    places = [(layer, site) for layer in range(4) for site in sites]
    modes = ["replace", "norm_match", "blend", "project_out"]

    def arm():
        chosen = [places[i] for i in rng.permutation(len(places))[: rng.integers(4)]]
        drawn = zip(
            chosen, rng.choice(modes, 3), rng.normal(size=(3, 32)).astype("f"), strict=False
        )
        return [
            Edit(layer, mode, vector, rng.random() if mode == "blend" else 1, site)
            for (layer, site), mode, vector in drawn
        ]

    arms = [[arm() for _ in range(count)] for count in (3, 20, 0, 1, 5)]
    expected = [
        hooked_logits(plain, ids, edits)
        for ids, group in zip(model.encode(PROMPTS), arms, strict=True)
        for edits in group
    ]
    assert_readout(model.intervene(PROMPTS, arms), expected, model.answer_ids(PROMPTS))


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_edits_that_must_change_nothing(engine):
    model, _ = pair("qwen3", engine)
    states = model.capture(PROMPTS[:1])
    own, noise = states.hidden[0], np.full(32, 9, "f")
    arms = [[]]
    for layer in range(4):
        arms += [
            [Edit(layer, "blend", noise, alpha=0)],
            [Edit(layer, "replace", own[layer])],
            [Edit(layer, "norm_match", 5 * own[layer])],
        ]
    found = model.intervene(PROMPTS[:1], [arms]).logits
    np.testing.assert_allclose(found, states.output.logits.repeat(len(arms), axis=0), atol=1e-4)


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_a_projected_out_direction_leaves_no_logit_gap(engine):
    model, _ = pair("llama", engine)
    directions = model.answer_directions(model.answer_ids(PROMPTS))
    edit = Edit(3, "project_out", directions[2] - directions[7])
    clean, edited = model.intervene(PROMPTS[:1], [[[], [edit]]]).logits
    assert abs(clean[2] - clean[7]) > 0.01
    assert edited[2] == pytest.approx(edited[7], abs=1e-5)


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_results_depend_on_neither_batch_nor_order(engine, monkeypatch):
    model, _ = pair("gpt2", engine)
    hidden = model.capture(PROMPTS).hidden
    together = model.decode(hidden, TARGETS).logits
    monkeypatch.setattr(model.batcher, "tokens", 3)
    np.testing.assert_allclose(model.capture(PROMPTS[::-1]).hidden[::-1], hidden, atol=1e-4)
    backwards = model.decode(torch.from_numpy(hidden).flip(0), TARGETS[::-1]).logits
    np.testing.assert_allclose(backwards[::-1], together, atol=1e-4)


@pytest.mark.parametrize("name", ["llama", "qwen3", "gpt2", "gpt_neox", "gemma2", "bloom"])
def test_components(name):
    model, plain = pair(name, "nnsight")
    parts = model.components(PROMPTS)
    for site, found in (("attention", parts.attention), ("mlp", parts.mlp)):
        expected = [hooked_states(plain, ids, site) for ids in model.encode(PROMPTS)]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert parts.error < 1e-5


@pytest.mark.parametrize("name", ["opt", "mamba"])
def test_blocks_that_do_not_add_up_say_so(name):
    with pytest.raises(NotDecomposable):
        pair(name, "nnsight")[0].components(PROMPTS)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("activation", ["silu", "gelu"])
def test_mlps_in_place_change_no_bit_and_are_put_back(dtype, activation):
    module = tiny_module(hidden_act=activation).to(DEVICE, dtype).requires_grad_(False)
    blocks, states = module.model.layers, torch.randn(2, 7, 32).to(DEVICE, dtype)
    usual, expected = blocks[0].mlp.forward, blocks[0].mlp(states)
    with mlps_in_place(blocks, module.config):
        assert (blocks[0].mlp.forward != usual) == (activation == "silu")
        assert torch.equal(blocks[0].mlp(states), expected)
    assert blocks[0].mlp.forward == usual


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("name", ["llama", "qwen2", "gpt2"])  # No bias, a bias, and Conv1D.
def test_either_library_of_products_gives_the_hooked_logits(monkeypatch, name, onednn):
    monkeypatch.setattr(products, "ONEDNN", onednn)
    module = tiny_module(name, **FAST[name])
    for label, values in module.named_parameters():
        if label.endswith("bias"):
            torch.nn.init.normal_(values, std=0.1)
    model = Model(module, tiny_tokenizer(), "fast")
    usual = [part.forward for part in module.modules()]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        logits = model.capture(PROMPTS).output.logits
    assert any("mkldnn" in event.name for event in profile.events()) == onednn
    assert [part.forward for part in module.modules()] == usual
    expected = [module(torch.tensor([ids])).logits[0, -1] for ids in model.encode(PROMPTS)]
    expected = torch.stack(expected)[:, model.answer_ids(PROMPTS)].detach()
    np.testing.assert_allclose(logits, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["llama", "gpt2", "gemma2", "opt"])
def test_bfloat16_reads_out_in_float32(name):
    module = tiny_module(name, **(FAST | OTHERS)[name]).to(DEVICE, torch.bfloat16)
    model = Model(module, tiny_tokenizer())
    assert model.engine_name == ("fast" if name in FAST else "nnsight")
    assert module.get_input_embeddings().weight.dtype == torch.bfloat16
    states = model.capture(PROMPTS)
    logits = torch.from_numpy(states.output.logits)
    assert (logits != logits.bfloat16().float()).float().mean() > 0.9
    exact = pair(name, model.engine_name)[0].capture(PROMPTS).output.logits
    np.testing.assert_allclose(logits, exact, atol=0.1 * np.abs(exact).max())
    last = model.decode(states.hidden, TARGETS).raw.logits[:, -1]
    np.testing.assert_allclose(last, logits, atol=1e-4)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU, to put blocks on two devices")
@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_blocks_spread_over_devices(engine):
    from accelerate import dispatch_model

    on_cpu = ["model.layers.2", "model.layers.3", "model.norm", "lm_head"]
    on_gpu = ["model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.layers.1"]
    places = dict.fromkeys(on_gpu, 0) | dict.fromkeys(on_cpu, "cpu")
    model = Model(
        dispatch_model(tiny_module(), places, main_device="cpu"), tiny_tokenizer(), engine
    )
    assert {weight.device.type for weight in model.module.parameters()} == {"cpu", "cuda"}
    assert_capture_and_csd(model, pair("llama", engine)[1], PROMPTS, TARGETS, [0, 1, 2, 3])
    assert model.components(PROMPTS).error < 1e-5
    assert model.answer_directions([1, 2]).shape == (2, 32)
