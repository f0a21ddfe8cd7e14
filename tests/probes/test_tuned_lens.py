"""The tuned lens, against plain forward passes."""

import random

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from tiny import WORDS, tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.data.passages import passages
from brewlens.lenses.tuned_fit import Translator

ROWS = [
    {"prompt": f'{name} = {n}\n# The value of {name} is "', "answer": n}
    for name in "abc"
    for n in range(10)
]
QUICK = {"statistics": {"resamples": 20, "permutations": 5}}


def documents(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS.split(), k=30)) for _ in range(count)]


def loaded(architecture="llama", **config):
    return brewlens.load(tiny_module(architecture, **config), tokenizer=tiny_tokenizer())


def plain_lenses(model, lens, text):
    """Log-probabilities [L, tokens, V] through the translators, and without them."""
    module, states = model.module, []
    hooks = [
        b.register_forward_hook(lambda *a: states.append(a[2][0])) for b in module.model.layers
    ]
    with torch.no_grad():
        module(torch.tensor([model.tokenizer.encode(text)]))
        for hook in hooks:
            hook.remove()
        moved = [h + h @ w.T + b for h, w, b in zip(states, lens.weight, lens.bias, strict=True)]
        logits = module.lm_head(module.model.norm(torch.stack([*moved, *states])))
    if cap := getattr(module.config, "final_logit_softcapping", None):
        logits = cap * torch.tanh(logits / cap)
    return logits.log_softmax(dim=2).chunk(2)


@pytest.fixture(scope="module")
def model():
    return loaded()


@pytest.fixture(scope="module")
def lens(model):
    return brewlens.fit_tuned_lens(model, documents(60))


@pytest.mark.parametrize("capped", [False, True])
def test_the_reported_kl_is_that_of_plain_passes_on_held_out_text(model, lens, capped):
    if capped:
        model = loaded("gemma2", final_logit_softcapping=2.0)
        lens = brewlens.fit_tuned_lens(model, documents(60))
    count, each = lens.kl["held_out_tokens"][0], []
    for text in passages(documents(60), seed=0)[:10]:
        tuned, plain = plain_lenses(model, lens, text)
        each.append(
            (plain[-1].exp() * (plain[-1] - torch.stack([tuned, plain]))).sum(dim=3)[..., 1:]
        )
    expected = torch.cat(each, dim=2)[..., :count].mean(dim=2)
    np.testing.assert_allclose(lens.kl["tuned_lens_kl", "logit_lens_kl"], expected.T, atol=1e-4)
    assert (expected[0, :-1] < expected[1, :-1]).all()
    assert not lens.weight[-1].any()
    assert all(weight.grad is None for weight in model.module.parameters())


def test_kl_steps_improve_on_least_squares(model, lens):
    start = brewlens.fit_tuned_lens(model, documents(60), steps=0)
    assert lens.kl["tuned_lens_kl"].sum() < start.kl["tuned_lens_kl"].sum()


def test_least_squares_finds_a_true_map_and_invents_none_from_noise():
    torch.manual_seed(0)
    states, weight, noise = torch.randn(200, 50), torch.randn(50, 50), torch.randn(200, 50)
    found = Translator(states, states + states @ weight.T + 3)
    torch.testing.assert_close(found.weight, weight, atol=0.01, rtol=0)
    torch.testing.assert_close(found.bias, torch.full([50], 3.0), atol=0.01, rtol=0)
    assert Translator(states, states + noise).weight.std() < 0.01  # Without a penalty, 0.08.


def test_a_study_and_a_trace_read_through_a_saved_lens(model, lens, tmp_path):
    path = tmp_path / "lens.safetensors"
    lens.save(path)
    assert load_file(path)["weight"].equal(lens.weight)
    prompt, digits = ROWS[7]["prompt"], model.tokenizer.encode("0123456789")
    tuned, _ = plain_lenses(model, lens, prompt)
    traced = brewlens.trace(model, prompt, answer=7, tuned_lens=path)
    np.testing.assert_allclose(traced.tuned_lens, tuned[:, -1, digits].softmax(dim=1), atol=1e-4)
    np.testing.assert_allclose(traced.log_prob["tuned_lens"], tuned[:, -1, digits[7]], atol=1e-4)

    study = brewlens.study(model, ROWS, tuned_lens=path, **QUICK)
    assert study.table("tuned_lens_kl").drop("model").equals(lens.kl)
    right = [
        plain_lenses(model, lens, row["prompt"])[0][:, -1, digits].argmax(dim=1) == row["answer"]
        for row in ROWS
    ]
    accuracy = study.table("lens_accuracy").filter(pl.col("task") == "examples")["tuned_lens"]
    np.testing.assert_allclose(accuracy, np.mean(right, axis=0), atol=1e-6)


def test_what_cannot_give_or_take_a_lens_is_refused(model, lens, tmp_path):
    with pytest.raises(BrewlensError, match="fitted on another model"):
        brewlens.trace(loaded(seed=1), "x =", tuned_lens=lens)
    with pytest.raises(BrewlensError, match=r"too short.*pathlib\.Path"):
        brewlens.fit_tuned_lens(model, documents(1) * 50)
    with pytest.raises(BrewlensError, match="needs 256"):
        brewlens.fit_tuned_lens(model, documents(2))
    (tmp_path / "cut.safetensors").write_bytes(lens.to_bytes()[:-10])
    with pytest.raises(BrewlensError, match="not a readable tuned lens"):
        brewlens.trace(model, "x =", tuned_lens=tmp_path / "cut.safetensors")
    with pytest.raises(BrewlensError, match=r"Cannot read absent\.txt"):
        brewlens.study(model, ROWS, tuned_lens={"text": "absent.txt"})
