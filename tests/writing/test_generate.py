"""`model.generate` against transformers' `generate` under plain hooks."""

from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import chisquare
from tiny import CHAT_TEMPLATE, tiny_module, tiny_tokenizer
from tokenizers import Tokenizer, decoders, models, normalizers
from transformers import PreTrainedTokenizerFast
from unit_hooks import edited, hooked_generate

from brewlens import BrewlensError
from brewlens.engine.edits import ALL, Edit
from brewlens.engine.generation.replies import generator_for, sampled
from brewlens.engine.model import Model

PREAMBLE = "def f(x):\n    return x\n"
PROMPTS = [PREAMBLE + end for end in ("", "y = 1", "assert f(12345) == ", "y = 1")]
VECTOR = np.random.default_rng(0).normal(size=32).astype(np.float32)
BLOCKS = [
    [],
    [Edit(0, "add", VECTOR, alpha=2.0, position=ALL)],
    [Edit(0, "replace", 3 * VECTOR, position=-2), Edit(1, "project_out", VECTOR, position=ALL)],
]
INSIDE = [
    [Edit(1, "zero", site="head", head=head, position=ALL) for head in (0, 3)],
    [Edit(0, "replace", [9.0], site="neuron", neuron=5), Edit(1, "zero", site="mlp", position=ALL)],
    [
        Edit(0, "blend", VECTOR, alpha=0.7, site="attention", position=3),
        Edit(1, "add", [4.0], site="neuron", neuron=2, position=ALL),
    ],
]
PLAIN = {"head_dim": ..., "num_key_value_heads": ...}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LINEAR = {f"linear_{name}_head_dim": 8 for name in ("key", "value")}
LINEAR |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 8}
#: Each has the arms that its sites allow, and its config.
KINDS = {
    "llama": (BLOCKS + INSIDE, {}),
    "gpt2": (BLOCKS + INSIDE, {}),
    "mistral": (BLOCKS, {"sliding_window": 5}),
    "gemma2": (BLOCKS + INSIDE, {"attn_logit_softcapping": 0.5, "sliding_window": 4}),
    "gpt_oss": (BLOCKS, EXPERTS | {"sliding_window": 4}),
    "bloom": (BLOCKS + INSIDE, PLAIN),
    "mamba": (BLOCKS, {"state_size": 4}),
    "lfm2": (BLOCKS + INSIDE[:1], {"full_attn_idxs": [1]}),
    "qwen3_5_text": (BLOCKS, LINEAR | {"layer_types": ["linear_attention", "full_attention"]}),
    "bamba": (BLOCKS, MAMBA | {"attn_layer_indices": [1]}),
}
KINDS["gemma2"][1]["_attn_implementation"] = "eager"
TOKENIZER = tiny_tokenizer(CHAT_TEMPLATE)
both_engines = pytest.mark.parametrize("engine", ["fast", "nnsight"])


def fresh(name="llama", engine="auto", **config):
    return Model(tiny_module(name, 2, **KINDS[name][1] | config), TOKENIZER, engine)


tiny = cache(fresh)


def tokens(replies):
    return [reply.tokens for reply in replies]


@cache
def expected_of(name):
    plain = tiny_module(name, 2, **KINDS[name][1])
    ids = TOKENIZER(PROMPTS[:3])["input_ids"]
    found = [[hooked_generate(plain, own, arm) for arm in KINDS[name][0]] for own in ids]
    return [reply for prompt in (0, 1, 2, 1) for reply in found[prompt]]


@pytest.mark.parametrize(
    ("name", "engine"),
    [*((name, "auto") for name in KINDS), ("llama", "nnsight"), ("mistral", "nnsight")],
)
def test_every_prompt_under_every_arm_equals_a_hooked_generate(name, engine):
    arms, expected = KINDS[name][0], expected_of(name)
    assert len(set(map(tuple, expected))) >= len(arms)
    assert tokens(tiny(name, engine).generate(PROMPTS, arms=arms, max_new_tokens=6)) == expected


@both_engines
def test_a_long_reply_outgrows_its_cache(engine):
    model = tiny("mistral", engine, sliding_window=36)
    (ids,) = model.encode(["x"])
    expected = hooked_generate(model.module, ids, BLOCKS[1], 40)
    assert len(expected) == 40
    assert tokens(model.generate(["x"], BLOCKS[1], max_new_tokens=40)) == [expected]


def test_edits_outlast_a_switch_of_the_rotary_frequencies():
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4}
    rope |= {"long_factor": [8.0] * 4}
    rope["original_max_position_embeddings"] = len(TOKENIZER.encode(PROMPTS[0])) + 2
    model, plain = fresh(rope_parameters=rope), tiny_module(layers=2, rope_parameters=rope)
    replies = model.generate(PROMPTS[:2], BLOCKS[2], max_new_tokens=6)
    for ids, reply in zip(model.encode(PROMPTS[:2]), replies, strict=True):
        with edited(plain, BLOCKS[2], len(ids)):
            for _ in range(6):
                ids.append(int(plain(torch.tensor([ids])).logits[0, -1].argmax()))
        assert reply.tokens == ids[-6:]


def test_common_edits_join_each_arm_and_a_piece_of_text_is_a_position():
    model, by_text = tiny(), Edit(0, "replace", 3 * VECTOR, position="def")
    found = model.generate(PROMPTS[:1], [by_text], arms=[[], INSIDE[0]], max_new_tokens=6)
    (ids,), by_index = model.encode(PROMPTS[:1]), Edit(0, "replace", 3 * VECTOR, position=0)
    arms = [[by_index], [by_index, *INSIDE[0]]]
    assert tokens(found) == [hooked_generate(model.module, ids, arm) for arm in arms]


@pytest.mark.parametrize(("name", "engine"), [("llama", "fast"), ("lfm2", "auto")])
def test_a_stopped_row_leaves_the_others_alone(name, engine):
    model, options = tiny(name, engine), {"arms": BLOCKS, "max_new_tokens": 10}
    whole = [reply.text for reply in model.generate(PROMPTS, **options)]
    stops = [c for c in dict.fromkeys("".join(whole)) if c.isascii() and c not in whole[1]][:2]
    found = model.generate(PROMPTS, stop=stops, **options)
    assert {reply.ending for reply in found} == {"stop", "length"}
    for text, reply in zip(whole, found, strict=True):
        assert reply.text == text.partition(stops[0])[0].partition(stops[1])[0]
        assert reply.ending == ("length" if reply.text == text else "stop")


def test_a_stop_text_may_span_tokens_and_is_not_sought_in_the_prompt():
    model = tiny()
    (whole,) = model.generate(["if x"], max_new_tokens=40)
    pieces = [TOKENIZER.decode([token]) for token in whole.tokens]
    at = next(n for n in range(2, 38) if all(p and p.isascii() for p in pieces[n : n + 2]))
    stop = pieces[at][-1] + pieces[at + 1][0]
    (found,) = model.generate(["if x"], max_new_tokens=40, stop=[stop, "if x"])
    assert (found.text, found.tokens) == (whole.text.partition(stop)[0], whole.tokens[: at + 2])


def test_an_end_token_ends_the_text():
    model = fresh()
    whole = model.generate(PROMPTS, max_new_tokens=4)[1].tokens
    model.module.generation_config.eos_token_id = [0, whole[-1]]
    found = model.generate(PROMPTS, max_new_tokens=9)[1]
    assert (found.tokens, found.ending) == (whole[: whole.index(whole[-1])], "end_of_text")


@both_engines
def test_generation_stops_at_the_context_length(engine):
    model = fresh("gpt2", engine, max_position_embeddings=40)
    found = model.generate(["1" * 38, "2" * 30], max_new_tokens=10**9)
    assert [(len(reply.tokens), reply.ending) for reply in found] == [(3, "length"), (11, "length")]


@both_engines
def test_what_the_prompts_share_is_computed_once(engine):
    model, counts = fresh(engine=engine), []
    embedding = model.module.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, args: counts.append(args[0].numel()))
    model.generate([PREAMBLE + end for end in "123"], max_new_tokens=1)
    assert sum(counts) == len(TOKENIZER.encode(PREAMBLE)) + 3


def test_a_hybrid_reads_each_new_token_once():
    model, lengths = fresh("lfm2"), []
    embedding = model.module.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1]))
    model.generate(["1234"], max_new_tokens=4)
    assert lengths == [4, 1, 1, 1]


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_batch_or_engine():
    options = {"temperature": 1.0, "max_new_tokens": 8, "arms": BLOCKS[:2]}
    together = tokens(tiny().generate(PROMPTS, seed=3, **options))
    alone = [tiny("llama", "nnsight").generate([own], seed=3, **options) for own in PROMPTS]
    assert together == [reply.tokens for replies in alone for reply in replies]
    assert together != tokens(tiny().generate(PROMPTS, seed=4, **options))
    cold = tiny().generate(PROMPTS, temperature=1e-5)
    assert cold == tiny().generate(PROMPTS)


def test_samples_follow_the_softmax_at_their_temperature():
    logits, likely = torch.full((600,), -1e4), [0, 1, 255, 256, 599]
    logits[likely] = torch.tensor([0.0, 1.0, -0.5, 0.7, 0.2])
    drawn = sampled(logits.expand(4000, -1), 0.7, [generator_for(s, [1]) for s in range(4000)])
    expected = 4000 * softmax(logits[likely].double().numpy() / 0.7)
    assert chisquare(np.bincount(drawn, minlength=600)[likely], expected).pvalue > 0.01


def test_chats_go_through_the_template():
    model, chat = tiny(), [{"role": "user", "content": "x"}]
    expected = model.generate(["<user>\nx<|endoftext|><assistant>\n"])
    assert model.generate([chat]) == model.generate(["x"], chat=True) == expected


def test_a_reply_keeps_the_space_that_sentencepiece_drops_from_a_text():
    pieces = ["</s>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
    inner = Tokenizer(models.BPE({p: i for i, p in enumerate(pieces)}, [], byte_fallback=True))
    inner.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()
    inner.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    model = Model(tiny_module(layers=2), PreTrainedTokenizerFast(tokenizer_object=inner))
    for piece, text in [("▁", "  "), ("<0x41>", "AA")]:
        towards = 1e3 * model.answer_directions([pieces.index(piece)])[0]
        edit = Edit(1, "replace", towards, position=ALL)
        replies = model.generate(["x", "日本語"], [edit], max_new_tokens=2)
        assert [reply.text for reply in replies] == [text, text]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"max_new_tokens": 2.5}, "max_new_tokens"),
        ({"temperature": -1}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"seed": -1}, "seed"),
        ({"stop": ""}, "stop"),
        ({"stop": 3}, "stop"),
        ({"edits": BLOCKS[1][0]}, "list of edits"),
        ({"edits": BLOCKS}, "list of edits"),
        ({"arms": BLOCKS[1]}, "each a list"),
        ({"arms": []}, "one or more arms"),
        ({"edits": [Edit(7, "zero")]}, "no layer 7"),
        ({"edits": [Edit(0, "zero", position=99)]}, "outside prompt"),
        ({"prompts": "x"}, "list of one or more prompts"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(BrewlensError, match=message):
        tiny().generate(**{"prompts": PROMPTS} | arguments)


def test_non_finite_logits_are_refused():
    model = fresh()
    model.module.lm_head.weight.data[3] = torch.nan
    with pytest.raises(BrewlensError, match="finite"):
        model.generate(PROMPTS)
