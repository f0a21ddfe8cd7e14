"""Chats, answers of several tokens and any position, against plain passes and plain hooks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hooks import hooked_logits, hooked_states, next_log_probs, summed
from scipy.special import softmax
from tiny import CHAT_TEMPLATE, tiny_module, tiny_tokenizer
from tokenizers import processors

import brewlens
from brewlens import BrewlensError
from brewlens.engine.edits import Edit
from brewlens.engine.model import Model
from brewlens.engine.scoring import choices as engine_choices
from brewlens.engine.scoring.choices import csd_reading, lens_reading

pytestmark = pytest.mark.cuda
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PLAIN = {"head_dim": ..., "num_key_value_heads": ...}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 13}
SETTINGS = {
    "llama": {"rope_parameters": LONG_ROPE | {"short_factor": [1.0] * 4, "long_factor": [8.0] * 4}},
    "qwen2": {},
    "mistral": {"sliding_window": 3},
    "gpt2": {},
    "gemma2": {"final_logit_softcapping": 2.0, "sliding_window": 4},
    "bloom": PLAIN,
    "mamba": {"state_size": 4},
}
CASES = [(name, "fast") for name in ("llama", "mistral", "gpt2", "gemma2")]
CASES += [(name, "nnsight") for name in ("llama", "gemma2", "gpt2", "bloom", "mamba")]
every_case = pytest.mark.parametrize(("name", "engine"), CASES)
both_engines = pytest.mark.parametrize("engine", ["fast", "nnsight"])

# The second prompt goes on as one of the first's choices does, and the last is a single token.
PROMPTS = ["x=3;y=14;y=", "x=3;y=14;y=1", "a=7;b=25;a=", ":"]
CHOICES = [["14", "15", "3", "1407"], ["4;", "4"], ["127", "128", "13"], ["9"]]
TARGETS = ["y=", "so y=1", "y=", "="]
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "x=3;x?"}]
STARTED = [*ASKED, {"role": "assistant", "content": "x="}]


@cache
def pair(name="qwen2", engine="fast"):
    ours, plain = (tiny_module(name, 3, **SETTINGS[name]).to(DEVICE) for _ in range(2))
    return Model(ours, tiny_tokenizer(CHAT_TEMPLATE), engine), plain


@every_case
def test_score_is_the_summed_log_probability(name, engine):
    model, plain = pair(name, engine)
    encode = model.tokenizer.encode
    for prompt, own, found in zip(PROMPTS, CHOICES, model.score(PROMPTS, CHOICES), strict=True):
        expected = [summed(plain, encode(prompt), encode(choice)) for choice in own]
        np.testing.assert_allclose(found, expected, atol=1e-3)


@both_engines
def test_score_computes_the_prompt_once(engine):
    model, seen = pair("qwen2", engine)[0], []
    with model.in_use():
        first = model.structure.blocks[0]
        first.register_forward_hook(lambda _, __, out: seen.append(out[..., 0].numel()))
        model.score(["7" * 100], [["123", "456", "789", "012"]])
    assert 100 < sum(seen) < 115


def test_a_large_trie_is_split_without_a_change(monkeypatch):
    model, numbers = pair()[0], [[f"{n};" for n in range(10, 40)]]
    (whole,) = model.score(["x="], numbers)
    monkeypatch.setattr(engine_choices, "_TREE_NODES", 4)
    monkeypatch.setattr(model.batcher, "tokens", 8)
    np.testing.assert_allclose(model.score(["x="], numbers)[0], whole, atol=1e-4)


def test_a_token_across_the_join_is_scored_whole_and_refused_by_the_lenses():
    model, plain = pair()
    encode = model.tokenizer.encode
    assert len(encode(" True")) == 1
    expected = [summed(plain, encode("x"), encode(text)) for text in (" True", " 1")]
    np.testing.assert_allclose(model.score(["x "], [["True", "1"]])[0], expected, atol=1e-3)
    with pytest.raises(BrewlensError, match=r"prompt 0, the answer 'True' .* share a token"):
        lens_reading(model, ["x "], [["1", "True"]])


@pytest.mark.parametrize(("name", "engine"), [("mistral", "fast"), ("gemma2", "nnsight")])
def test_both_lenses_read_each_token_from_the_state_before_it(name, engine):
    model, plain = pair(name, engine)
    encode = model.tokenizer.encode
    lensed = lens_reading(model, PROMPTS, CHOICES)
    raw, baseline = csd_reading(model, PROMPTS, CHOICES, TARGETS)
    np.testing.assert_allclose(
        lensed.hidden[2], hooked_states(plain, encode(PROMPTS[2])), atol=1e-3
    )
    for row, layer in [(0, 0), (1, 1), (2, 1), (3, 2)]:
        prompt, target = encode(PROMPTS[row]), encode(TARGETS[row])
        answers = list(map(encode, CHOICES[row]))
        padding = [-np.inf] * (4 - len(answers))
        lens = [summed(plain, prompt, own, layer) for own in answers]
        csd = [
            summed(plain, prompt, own, layer, target) - summed(plain, target, own)
            for own in answers
        ]
        np.testing.assert_allclose(lensed.reading.log_probs[row, layer], lens + padding, atol=1e-3)
        found = raw.less(baseline).probs()[row, layer]
        np.testing.assert_allclose(found, softmax(csd + padding), atol=1e-3)

    # "127", "128" and "13" part at their second token, which the first two share.
    after = encode(PROMPTS[2] + "1")
    two, three = softmax(next_log_probs(plain, after, 1, encode("y=1"))[encode("23")])
    np.testing.assert_allclose(raw.first_probs()[2, 1], [two, two, three, 0], atol=1e-4)
    # "4" ends where "4;" goes on, so it has every other token.
    goes_on = np.exp(next_log_probs(plain, encode(PROMPTS[1] + "4"), 0)[encode(";")[0]])
    np.testing.assert_allclose(lensed.reading.first_probs()[1, 0, :2], [goes_on, 1 - goes_on], 1e-3)
    mass = 1 - np.exp(lensed.reading.log_probs[2]).sum(axis=1)
    np.testing.assert_allclose(lensed.reading.non_answer_mass[2], mass, atol=1e-4)


@both_engines
def test_open_answers_are_ranked_in_the_whole_vocabulary(engine):
    model, plain = pair("qwen2", engine)
    encode = model.tokenizer.encode
    found = lens_reading(model, PROMPTS[::2], [["3", "14"], []], top=3, ranked=[1, 0]).reading
    for layer in range(3):
        first, second = (next_log_probs(plain, encode(text), layer) for text in PROMPTS[::2])
        assert found.rank[0, layer] == 1 + (first > first[encode("1")]).sum()
        assert found.top_tokens[1, layer].tolist() == np.argsort(-second)[:3].tolist()
        np.testing.assert_allclose(found.top_log_probs[1, layer], np.sort(second)[:-4:-1], 1e-3)
        later = first[encode("1")] + next_log_probs(plain, encode(PROMPTS[0] + "1"), layer)
        best = max(np.delete(first, encode("31")).max(), np.delete(later, encode("4")).max())
        assert found.best_other[0, layer] == pytest.approx(best, abs=1e-3)


def test_the_output_is_what_greedy_decoding_spells():
    module = tiny_module("qwen2", 3, tie_word_embeddings=False)
    tokenizer = tiny_tokenizer()
    with torch.no_grad():  # Only digits come out on top, so the text is known.
        module.lm_head.weight[tokenizer.encode("0123456789")] *= 50
    model, ids = Model(module, tokenizer), tokenizer.encode("x=")
    for _ in range(2):
        ids.append(int(hooked_logits(module, ids).argmax()))
    text = tokenizer.decode(ids[2:])
    choices = [["a", text[0] + "b", text], ["a", text[0] + "b"], [text[0] + "b", text[0]]]
    found = lens_reading(model, ["x="] * 3, choices)
    assert found.spelled == [2, tuple(ids[2:]), 1]
    # Leaving at the second token is as much a way to be wrong as at the first.
    assert found.reading.probs(open=True)[:2, -1].argmax(axis=1).tolist() == [2, 3]
    assert found.reading.best_other[1, -1] == pytest.approx(
        found.reading.log_probs[0, -1, 2], abs=1e-4
    )


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ([["1"], ["2", ""]], "Prompt 1 has an empty choice"),
        ([["1"], ["2", "3", "2"]], "Prompt 1 repeats the choice '2'"),
        ([["1"], []], "Prompt 1 has no choices"),
        (["1", "2"], "choices of prompt 0 are '1'"),
        ([["1"]], "1 lists of choices for 2 prompts"),
        ([["1"], ["2" * 2000]], "Prompt 1, with its choice .* beyond the model's context"),
    ],
)
def test_bad_choices_are_refused_by_row(choices, message):
    with pytest.raises(BrewlensError, match=message):
        pair()[0].score(PROMPTS[:2], choices)


@pytest.mark.parametrize("written", ["", "{{ eos_token }}"])
@pytest.mark.parametrize("special_tokens", ["tokens", "text"])
def test_a_chat_has_exactly_the_tokens_of_its_template(written, special_tokens):
    tokenizer = tiny_tokenizer(written + CHAT_TEMPLATE)
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<|endoftext|> $A", special_tokens=[("<|endoftext|>", 0)]
    )
    model = Model(pair()[1], tokenizer, "nnsight", special_tokens=special_tokens)
    asked = tokenizer.apply_chat_template(ASKED, add_generation_prompt=True)["input_ids"]
    started = tokenizer.apply_chat_template(STARTED, continue_final_message=True)["input_ids"]
    assert model.encode([ASKED, "x", STARTED]) == [asked, tokenizer.encode("x"), started]
    assert (asked[0] == 0, tokenizer.encode("x")[0]) == (bool(written), 0)
    expected = summed(pair()[1], started, tokenizer.encode("12")[1:])
    assert model.score([STARTED], [["12"]])[0] == pytest.approx([expected], abs=1e-3)


def test_a_chat_goes_wherever_a_prompt_does():
    model = pair()[0]
    text = "<system>\nBe brief.<|endoftext|><user>\nx=3;x?<|endoftext|><assistant>\nx="
    edit = Edit(0, "add", np.ones(32), position="x=3")

    def results(prompt):
        hidden = model.capture([prompt, "y="]).hidden
        yield from (hidden, model.decode(hidden, prompt).logits)
        yield model.decode(hidden, ["y=", prompt]).logits
        yield model.intervene([prompt], [[[edit]]]).logits
        yield brewlens.attention_pattern(model, prompt, 1, 2).weights

    for found, expected in zip(results(STARTED), results(text), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_bad_chats_are_refused():
    model, plain = pair()
    with pytest.raises(BrewlensError, match="Prompt 0 is neither text nor a list of messages"):
        model.capture(ASKED)
    for template, message in [
        (None, "Prompt 1 is a chat, .* no chat template"),
        ("{{ raise_exception('No system role.') }}", "refuses prompt 1: No system role"),
    ]:
        with pytest.raises(BrewlensError, match=message):
            Model(plain, tiny_tokenizer(template), "nnsight").capture(["x", ASKED])


@every_case
def test_edits_and_capture_at_any_token(name, engine):
    model, plain = pair(name, engine)
    rng, prompts = np.random.default_rng(0), [PROMPTS[0], "z=1;" + PROMPTS[2]]
    ids, digits = model.encode(prompts), model.answer_ids(prompts)
    sites = ["block"] if name == "mamba" else ["block", "attention", "mlp"]

    def edit(layer, mode, site, position):
        alpha = 0.7 if mode in ("add", "blend") else 1
        return Edit(layer, mode, 3 * rng.standard_normal(32, "float32"), alpha, site, position)

    modes = ["add", "replace", "norm_match", "blend", "project_out"]
    arms = [[edit(n % 2, mode, site, -2 - n % 2)] for n, mode in enumerate(modes) for site in sites]
    arms += [[], [edit(2, "add", "block", -1)], [edit(2, "add", "block", 4)]]
    arms.append([edit(1, "add", sites[-1], -1), *(edit(0, "add", "block", at) for at in (9, 0))])
    found = model.intervene(prompts, [arms, arms]).logits
    expected = [hooked_logits(plain, own, arm)[digits] for own in ids for arm in arms]
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert np.abs(found[0] - found[len(arms) - 4]).max() > 0.01

    states = model.capture(prompts, position=["y=14", 2])
    for row, at in enumerate([7, 2]):
        hidden = hooked_states(plain, ids[row], position=at)
        np.testing.assert_allclose(states.hidden[row], hidden, atol=1e-4 * np.abs(hidden).max())
        logits = plain(torch.tensor([ids[row]], device=DEVICE)).logits[0, at, digits]
        np.testing.assert_allclose(states.output.logits[row], logits.detach().cpu(), atol=1e-3)


def test_a_piece_of_text_names_its_last_token():
    model, prompt = pair()[0], "if True: é=1"
    assert model.tokenizer.tokenize(prompt)[:2] == ["if", "ĠTrue"]
    edit = Edit(0, "add", np.ones(32), 5)
    for piece, index in [("Tr", 1), ("if True", 1), ("é", -3), ("=1", -1), ("i", 0)]:
        arms = [[replace(edit, position=at)] for at in (piece, index)]
        np.testing.assert_allclose(*model.intervene([prompt], [arms]).logits, atol=1e-5)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (5, "Position 5 is outside prompt 1, which has 5 tokens. Use 0 to 4"),
        (-6, "Position -6 is outside prompt 1"),
        ("y", "'y' does not occur in prompt 1. Copy"),
        ("11", "'11' matches twice or more in prompt 1: .* Add some"),
        ("", "'' is no position in prompt 0"),
        (1.0, "1.0 is no position"),
    ],
)
def test_bad_positions_are_refused_by_row(position, message):
    model, prompts = pair()[0], ["y=11;x=", "111x="]
    with pytest.raises(BrewlensError, match=message):
        model.capture(prompts, position=position)
    with pytest.raises(BrewlensError, match=message):
        model.intervene(prompts, [[[Edit(0, "add", np.ones(32), position=position)]]] * 2)


def test_two_names_of_one_token_are_one_place():
    twice = [Edit(0, "add", np.ones(32), position=at) for at in (1, -2)]
    with pytest.raises(BrewlensError, match="twice at the same token"):
        pair()[0].intervene(["xy="], [[twice]])


def test_patch_compares_answers_where_they_part_in_a_chat():
    model, twin = pair()[0], {"role": "user", "content": "x=5;x?"}
    answers = {"answer": "130", "counterfactual_answer": "15", "choices": ["7", "130", "15"]}
    text = "<system>\nBe brief.<|endoftext|><user>\nx={};x?<|endoftext|><assistant>\nx=1"
    plain = {"prompt": text.format(3), "counterfactual": text.format(5)}
    expected = brewlens.patch(model, [plain | {"answer": "3", "counterfactual_answer": "5"}], "mlp")
    for prompts, chat in [
        ((STARTED, [ASKED[0], twin, STARTED[2]]), None),
        ((STARTED, twin["content"]), None),
        (("x=3;x?", "x=5;x?"), {"system": "Be brief.", "reply": "x="}),
    ]:
        row = dict(zip(plain, prompts, strict=True)) | answers
        assert brewlens.patch(model, [row], "mlp", chat=chat).equals(expected)
    with pytest.raises(BrewlensError, match=r"row 1 .*'130' is not among its choices"):
        brewlens.patch(model, [row | {"choices": ["7", "15"]}])
