"""`brewlens.patch` and its pictures, as a user calls them."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from patching_oracle import Oracle
from peft import LoraConfig, get_peft_model
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.engine.passes.staircase import Suffixes
from brewlens.engine.patching import run
from brewlens.engine.patching.pairs import encode_pairs


def pair(prompt, answer, counterfactual, other):
    keys = "prompt", "answer", "counterfactual", "counterfactual_answer"
    return dict(zip(keys, (prompt, answer, counterfactual, other), strict=True))


PAIRS = [pair("x=3;x=", "3", "x=7;x=", "7"), pair("if 1 is", " True", "if 0 is", " False")]
UNEQUAL = pair("x=3;x=", "3", "x=71;x=", "7")
ALIKE = pair("x=3;x=", "3", "x=3;x=", "7")


@cache
def loaded(name="llama", engine="auto"):
    return brewlens.load(tiny_module(name), tokenizer=tiny_tokenizer(), engine=engine)


def assert_rows_are_the_oracles(effects, model, plain, pairs, *arguments):
    oracle, encoded = Oracle(plain), encode_pairs(model, pairs)
    for row in effects.iter_rows(named=True):
        own, cell = encoded[row["pair"]], (row["layer"], row["head"] or 0, row["position"])
        answers = own.answer, own.counterfactual_answer
        one, zero = (oracle.run(ids, answers)[0] for ids in (own.prompt, own.counterfactual))
        expected = oracle.patched(own, cell, *arguments)
        assert row["logit_diff"] == pytest.approx(expected, abs=1e-4)
        assert row["effect"] == pytest.approx((expected - zero) / (one - zero), abs=1e-3)
        assert row["shift"] == pytest.approx(one - zero, abs=1e-4)


@pytest.mark.parametrize(
    "arguments", [("head", "last"), ("mlp", "each", False, "corrupt"), ("attention", "all", True)]
)
def test_each_row_names_its_site(arguments):
    model, (site, positions, *_) = loaded(), arguments
    effects = brewlens.patch(model, PAIRS, *arguments)
    lengths = [len(ids) for ids in model.encode([own["prompt"] for own in PAIRS])]
    assert effects.select("pair", "layer", "head", "position").rows() == [
        (row, layer, head, position)
        for row, length in enumerate(lengths)
        for layer in range(4)
        for head in (range(4) if site == "head" else [None])
        for position in (range(length) if positions == "each" else [None])
    ]
    if positions == "each":
        assert "".join(effects.filter(pair=1, layer=2)["token"]) == PAIRS[1]["prompt"]
    assert_rows_are_the_oracles(effects, model, tiny_module(), PAIRS, *arguments)


def test_every_kind_of_source_gives_the_same(tmp_path, tiny_folder):
    expected = brewlens.patch(loaded(), PAIRS)
    pl.DataFrame(PAIRS).write_csv(tmp_path / "pairs.csv")
    for source in (pl.DataFrame(PAIRS), pd.DataFrame(PAIRS), tmp_path / "pairs.csv"):
        assert brewlens.patch(loaded(), source).equals(expected)
    from_folder = brewlens.patch(tiny_folder(), PAIRS)
    np.testing.assert_allclose(from_folder["effect"], expected["effect"], atol=1e-4)


def test_an_adapter_is_patched_through_and_left_as_it_was():
    config = LoraConfig(target_modules=["o_proj", "k_proj"], init_lora_weights=False)
    adapted = get_peft_model(tiny_module(), config).train()
    model = brewlens.load(adapted, tokenizer=tiny_tokenizer(), engine="fast")
    before = [dict(vars(part)) for part in adapted.modules()]
    asked = [("head", "all", True), ("head", "last", False, "restore", [(3, 1, "k"), (2, 0, "q")])]
    found = [brewlens.patch(model, PAIRS[:1], *arguments) for arguments in asked]
    assert [vars(part) for part in adapted.modules()] == before
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in adapted.modules())
    assert adapted.config._attn_implementation == "sdpa"
    merged = adapted.merge_and_unload().eval()
    for effects, arguments in zip(found, asked, strict=True):
        assert_rows_are_the_oracles(effects, loaded(), merged, PAIRS[:1], *arguments)


def test_prompts_on_either_side_of_a_longrope_switch():
    factors = {"short_factor": [1.0] * 4, "long_factor": [8.0] * 4, "factor": 4.0}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 12}
    ours, plain = (tiny_module(rope_parameters=rope | factors) for _ in range(2))
    model = brewlens.load(ours, tokenizer=tiny_tokenizer(), engine="fast")
    twelve, thirteen = "y=1;z=1;x=3=", "y=1;z=1;x=71="
    pairs = [PAIRS[0], pair(twelve, "3", thirteen, "7"), pair("y=1;z=1;x=31=", "3", thirteen, "7")]
    effects = brewlens.patch(model, pairs, "attention")
    assert_rows_are_the_oracles(effects, model, plain, pairs, "attention", "last")


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_bfloat16_stays_near_float32(engine):
    model = brewlens.load(tiny_module().bfloat16(), tokenizer=tiny_tokenizer(), engine=engine)
    for arguments in ({}, {"direct": True}, {"receivers": [(3, 0, "v")], "direct": True}):
        found, expected = (brewlens.patch(m, PAIRS, **arguments) for m in (model, loaded()))
        np.testing.assert_allclose(found["logit_diff"], expected["logit_diff"], atol=0.1)


def test_a_batch_does_not_grow_with_the_pairs(monkeypatch):
    sizes, plain = [], run.FastPatcher
    monkeypatch.setattr(loaded().batcher, "tokens", 48)
    monkeypatch.setattr(run, "FastPatcher", lambda *a: sizes.append(len(a[1])) or plain(*a))
    effects = brewlens.patch(loaded(), PAIRS[:1] * 30, direct=True)
    assert max(sizes) == 4
    np.testing.assert_allclose(
        np.ptp(effects["effect"].reshape((30, 16)).to_numpy(), 0), 0, atol=1e-4
    )


def test_pairs_that_are_not_told_apart_are_flagged_and_counted(caplog):
    found = brewlens.patch_map(loaded(), [ALIKE, PAIRS[0]])
    assert "1 of 2 pairs, such as pair 0" in caplog.text
    alike, apart = found.effects.partition_by("pair")
    assert alike["effect"].is_null().all()
    assert alike["logit_diff"].is_finite().all()
    assert not alike["told_apart"].any()
    assert apart["told_apart"].all()
    assert found.table["n"].to_list() == [1] * 16
    np.testing.assert_allclose(
        found.table["effect"], apart.filter(pl.col("position") >= 2)["effect"], atol=1e-6
    )
    assert found.table["low"].is_null().all()
    nothing = brewlens.patch_map(loaded(), [ALIKE], "head")
    assert nothing.table["effect"].is_null().all()
    assert "no pair" in nothing.figure().axes[0].texts[0].get_text()


def test_a_map_aligns_pairs_at_their_ends_and_weights_them_by_their_shift():
    pairs = [*PAIRS, pair("y=5;x=y;x=", "5", "y=2;x=y;x=", "2")]
    found = brewlens.patch_map(loaded(), pairs, direction="corrupt")
    weight, position = pl.col("shift").abs(), pl.col("position")
    expected = (
        found.effects.with_columns(position - position.max().over("pair") - 1)
        .filter(position >= -8)
        .group_by("layer", "position")
        .agg(mean=(pl.col("effect") * weight).sum() / weight.sum(), pairs=pl.len())
    )
    both = found.table.join(expected, on=["layer", "position"])
    assert len(both) == len(found.table) == 4 * 8
    np.testing.assert_allclose(both["effect"], both["mean"], atol=1e-5)
    assert both["n"].to_list() == both["pairs"].to_list()
    assert found.table.filter(layer=0)["token"].to_list() == ["5|2", *";x=y;x="]
    several = both.filter(pl.col("n") > 1)
    assert (several["low"] - 1e-6 <= several["effect"]).all()
    assert (several["effect"] <= several["high"] + 1e-6).all()
    assert (several["high"] - several["low"]).max() > 0.01
    change = (found.table["effect"] - 1).abs()
    assert found.strongest(1)["effect"].item() == found.table["effect"][change.arg_max()]
    drawn = found.figure().axes[0].images[0].get_array()
    np.testing.assert_array_equal(drawn.ravel(), found.table["effect"])


@pytest.mark.parametrize("name", ["mistral", "gpt2", "gpt_neox", "bloom"])
def test_an_attention_pattern_is_the_models_own(name):
    plain = tiny_module(name, sliding_window=3)
    plain.config._attn_implementation = "eager"
    model = brewlens.load(tiny_module(name, sliding_window=3), tokenizer=tiny_tokenizer())
    pattern = brewlens.attention_pattern(model, "x=3;$x$=", 2, 3)
    with torch.no_grad():
        output = plain(torch.tensor(model.encode(["x=3;$x$="])), output_attentions=True)
    np.testing.assert_allclose(pattern.weights, output.attentions[2][0, 3], atol=1e-5)
    labels = pattern.figure().axes[0].get_xticklabels()
    assert [label.get_text() for label in labels] == pattern.tokens == list("x=3;$x$=")


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([*PAIRS, UNEQUAL], {"positions": "each"}, r"(?s)pair 2 .*6 tokens.*'7', '1', ';'"),
        ([UNEQUAL] * 3, {"positions": "all", "direct": True}, "pair 0 .* 2 more"),
        (
            [PAIRS[0], PAIRS[0] | {"counterfactual_answer": PAIRS[0]["answer"] * 2}],
            {},
            "Pair 1 .*how the other begins",
        ),
        (PAIRS, {"site": "query"}, "Unknown site 'query'"),
        (PAIRS, {"positions": 3}, "Unknown positions 3"),
        (PAIRS, {"direction": "noise"}, "Unknown direction"),
        (PAIRS, {"direct": "no"}, "True or False"),
        (PAIRS, {"receivers": []}, "is empty"),
        (PAIRS, {"receivers": (3, 0, "q")}, "3 is not a receiver"),
        (PAIRS, {"receivers": [(3, 0, "z")]}, "not a receiver"),
        (PAIRS, {"receivers": [(4, 0, "q")]}, "layers 0 to 3"),
        (PAIRS, {"receivers": [(3, -1, "k")]}, "no head -1"),
    ],
)
def test_bad_requests_are_refused(pairs, options, message):
    with pytest.raises(BrewlensError, match=message):
        brewlens.patch(loaded(), pairs, **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mamba", {}, "Cannot find attention heads"),
        ("mamba", {"site": "block", "direct": True}, "not the sum"),
        ("bloom", {"receivers": [(3, 0, "q")]}, "Leave receivers out"),
    ],
)
def test_an_architecture_without_the_site_is_refused_but_has_blocks(name, options, message):
    with pytest.raises(BrewlensError, match=message):
        brewlens.patch(loaded(name), PAIRS, **options)
    last = brewlens.patch(loaded(name), PAIRS, "block").filter(layer=3)
    np.testing.assert_allclose(last["effect"], 1, atol=1e-3)


def test_a_fast_path_that_disagrees_with_the_definition_is_refused(monkeypatch):
    model, plain = loaded("qwen3"), Suffixes.attend
    monkeypatch.setattr(Suffixes, "attend", lambda *a, **k: plain(*a, **k) * 1.05)
    monkeypatch.setattr(run, "_each_batch", None)  # It must stop before any real work.
    for _ in range(2):
        with pytest.raises(BrewlensError, match=r"differs from nnsight's.*engine 'nnsight'"):
            brewlens.patch(model, PAIRS)
