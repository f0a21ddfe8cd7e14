"""Answers as tokens: apart from the prompt, in sets, with aliases and as whole texts."""

from functools import cache

import numpy as np
import pytest
import torch
from hooks import next_log_probs, summed
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.core.task import Continuation
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.scoring.choices import lens_reading, score
from brewlens.studies import patching
from brewlens.studies.patching import encoded_pairs

encode = tiny_tokenizer().encode


@cache
def loaded():
    return brewlens.load(tiny_module(layers=3), tokenizer=tiny_tokenizer())


@cache
def plain():
    return tiny_module(layers=3)


@cache
def writes(text):
    """A model that follows each character of the text with the next."""
    module, ids = tiny_module(layers=2, tie_word_embeddings=False), [encode(c)[0] for c in text]
    with torch.no_grad():
        for block in module.model.layers:
            block.self_attn.o_proj.weight *= 0.01
            block.mlp.down_proj.weight *= 0.01
        module.lm_head.weight[ids[1:]] = module.model.norm(
            module.model.embed_tokens.weight[ids[:-1]]
        )
    return brewlens.load(module, tokenizer=tiny_tokenizer())


def pair(prompt, answer, counterfactual, other):
    keys = "prompt", "answer", "counterfactual", "counterfactual_answer"
    return dict(zip(keys, (prompt, answer, counterfactual, other), strict=True))


def test_separate_answers_do_not_move_each_others_scores(caplog):
    assert len(encode("if")) == 1
    expected = [summed(plain(), encode("x=i"), encode(text)) for text in "f1"]
    np.testing.assert_allclose(score(loaded(), ["x=i"], [["f", "1"]], True)[0], expected, atol=1e-3)
    loaded().score(["x=i", "x="], [["f"], ["f", "1"]])
    assert not caplog.text
    loaded().score(["x=i"], [["f", "1"]])
    assert "'f' and the prompt's end 'x=i' share a token" in caplog.text


def test_patch_and_studies_take_separate_answers():
    pairs = [pair("1=i", "f", "2=i", "x")]
    with pytest.raises(BrewlensError, match="`separate_answers`"):
        brewlens.patch(loaded(), pairs, "block")
    steps = [
        next_log_probs(plain(), encode(text), 2)[encode("f") + encode("x")]
        for text in ("1=i", "2=i")
    ]
    shift = brewlens.patch(loaded(), pairs, "block", separate_answers=True)["shift"][0]
    assert shift == pytest.approx((steps[0] - steps[1]) @ [1, -1], abs=1e-3)

    rows = [{"prompt": f"{n}\n=i", "answer": "fx"[n % 2]} for n in range(20)]
    study = brewlens.study(loaded(), rows, separate_answers=True)
    best = [next_log_probs(plain(), encode(row["prompt"]), 2) for row in rows]
    expected = ["fx"[own[encode("f") + encode("x")].argmax()] for own in best]
    assert study.outcomes["answer_output"].to_list() == expected


def test_whole_sentences_are_scored_after_the_token_that_parts_documents():
    texts = ["x is True", "x is"]
    expected = [summed(plain(), [0], encode(text)) for text in texts]
    np.testing.assert_allclose(loaded().score([""], [texts])[0], expected, atol=1e-3)


def test_a_pair_carries_sets_of_tokens():
    rows = [pair("1=", ["13", "14"], "2=", ["15"]), pair("1=", "13", "2=", "245")]
    first, second = encoded_pairs(loaded(), rows)[1]
    assert first.prompt == encode("1=1")
    assert (first.answers, first.counterfactual_answers) == (
        tuple(encode("34")),
        tuple(encode("5")),
    )
    assert [second.answer, second.counterfactual_answer] == encode("12")
    with pytest.raises(BrewlensError, match=r"row 1 .*'45' is several tokens"):
        encoded_pairs(loaded(), [pair("1=", ["3", "45"], "2=", "6")])
    unanswered = [{"prompt": "1=", "counterfactual": "2="}]
    assert encoded_pairs(loaded(), unanswered, metric="kl")[1][0].answers == ()


def test_an_answer_with_aliases_is_as_good_as_its_likeliest_spelling():
    spellings = ["12", "3", "45"]
    choices = [["7", Continuation("12", aliases=["3", "45", "34"])]]
    found = lens_reading(loaded(), ["x="], choices, ranked=[1]).reading
    for layer in range(3):
        best = max(summed(plain(), encode("x="), encode(text), layer) for text in spellings)
        assert found.log_probs[0, layer, 1] == pytest.approx(best, abs=1e-3)
        steps = next_log_probs(plain(), encode("x="), layer)
        assert found.rank[0, layer] == 1 + (steps > steps[encode("134")].max()).sum()


def test_a_study_counts_an_alias_right_and_gives_the_null_its_aliases(caplog):
    rows = [{"prompt": f"{n}\n=", "answer": text} for n, text in enumerate("abcde")]
    rows[1]["aliases"] = ["q", "Z"]
    study = brewlens.study(writes("=Z."), rows, answers="open")
    assert study.outcomes["correct"].to_list() == [False, True, False, False, False]
    assert study.outcomes["output"].to_list() == ["b"] * 5
    assert "answer_suffix" not in caplog.text


def test_an_open_answer_that_the_model_goes_on_from_is_warned_of(caplog):
    brewlens.trace(writes("=ab."), "x\n=", answer="ab", answers="open")
    brewlens.trace(writes("=ab."), "x\n=", answer="1", answers="open", answer_suffix=".")
    assert not caplog.text
    brewlens.trace(writes("=ab."), "x\n=", answer="a", answers="open")
    assert "goes on from 'x\\n=a' with 'b'" in caplog.text
    brewlens.trace(writes("=ab."), "x\n=", answer="1", answers="open")
    assert "writes '10' may be counted right" in caplog.text


def test_pieces_of_a_character_are_labelled_by_their_bytes():
    assert brewlens.attention_pattern(loaded(), "é=", 0, 0).tokens == ["\\xc3", "\\xa9", "="]
    assert loaded().tokens.text(*encode("é熊")[:3]) == "é\\xe7"


def test_a_position_that_cuts_a_word_is_warned_of(caplog):
    loaded().capture(["a small x=3;", "熊猫喜欢"], position=["x=3", "猫"])
    assert not caplog.text
    loaded().capture(["a small x=3;"] * 2, position="all")
    (warning,) = caplog.messages
    assert "'all' cuts a word in prompt 0: 'a small x=3;'" in warning


def test_a_map_over_several_templates_is_warned_of(caplog):
    def mapped(*templates):
        pairs = [pair(text.format(1), "1", text.format(2), "2") for text in templates]
        caplog.clear()
        brewlens.patch_map(loaded(), pairs)
        return "several templates" in caplog.text

    assert not mapped("x={};x=", "z=0;y={};y=")
    assert mapped("x={};x=", "x={};y=x;y=")
    assert mapped("x={};x=", "x={}+y:")


def test_a_long_sweep_says_so_by_its_work_and_names_the_cheaper_call(monkeypatch, caplog):
    def warning(length, count, *arguments):
        rows = [pair("1" + "=" * length, "1", "2" + "=" * length, "2")]
        model, pairs, _ = encoded_pairs(loaded(), rows)
        caplog.clear()
        with model.in_use():
            patching.warn_of_long_sweep(model, pairs * count, Experiment(*arguments))
        return caplog.text

    assert not warning(99, 1, "head", "each")
    monkeypatch.setattr(patching, "_seconds_per_token", lambda *_: 0.01)
    # 12 heads, each at 1,000 tokens with 500.5 after them, through half of the blocks.
    found = warning(999, 1, "head", "each")
    assert "about 8 hours" in found
    assert "positions='last' (a minute or two), or site='block' (about 2 hours)" in found
    assert not warning(4, 1000, "head", "last")
    assert not warning(999, 1, "head", "each", True)
