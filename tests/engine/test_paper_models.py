"""A tiny stand-in of each kind of model in config/paper.yaml, with files as they are published.

Those were written by transformers 4. What is kept of each is what a loader can get wrong.
"""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
import yaml
from hooks import PROMPT, hooked_logits
from safetensors.torch import save_file
from tiny import SIZES, tiny_module, tiny_tokenizer
from tokenizers import Regex, pre_tokenizers, processors
from transformers import AutoTokenizer
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

import brewlens

CODE = f"def f(x):\n    if x:\n        return 12\n\n{PROMPT}"
QWEN = {"rope_theta": 1e6, "use_sliding_window": False, "sliding_window": 4}
LLAMA = {"model_type": "llama", "num_key_value_heads": 4, "tie_word_embeddings": False}
QWEN3 = QWEN | {"model_type": "qwen3", "head_dim": 16}
#: The ids that it stands for, its config, and its tokenizer's class.
KINDS = {
    "qwen2-tied": (
        r"Qwen2\.5-(Coder-)?(0\.5|1\.5|3)B",
        QWEN | {"model_type": "qwen2", "tie_word_embeddings": True},
        "Qwen2Tokenizer",
    ),
    "qwen2": (r"Qwen2\.5-(Coder-)?(7|14)B", QWEN | {"model_type": "qwen2"}, "Qwen2Tokenizer"),
    "qwen3-tied": (
        r"Qwen3-(0\.6|1\.7|4)B",
        QWEN3 | {"tie_word_embeddings": True},
        "Qwen2Tokenizer",
    ),
    "qwen3": (r"Qwen3-(8|14)B", QWEN3, "Qwen2Tokenizer"),
    "deepseek": (
        "deepseek-coder",
        LLAMA | {"rope_theta": 1e5, "rope_scaling": {"type": "linear", "factor": 4.0}},
        "LlamaTokenizerFast",
    ),
    "codellama": ("CodeLlama", LLAMA | {"rope_theta": 1e6}, "CodeLlamaTokenizer"),
    "llama2": ("Llama-2", LLAMA | {"rope_theta": 1e4}, "LlamaTokenizer"),
}


def byte_level(folder, settings):
    """Returns the token ids of a text, by the tokenizer's own file."""
    backend = tiny_tokenizer().backend_tokenizer
    backend.post_processor = processors.ByteLevel()
    if settings["tokenizer_class"] == "Qwen2Tokenizer":
        split = pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), "isolated")
        bytes_only = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence([split, bytes_only])
    backend.add_special_tokens(["<bos>"])
    backend.save(str(folder / "tokenizer.json"))
    bos = [backend.token_to_id("<bos>")] * settings["add_bos_token"]
    names = {"bos_token": "<bos>" if bos else None, "eos_token": "<|endoftext|>", "unk_token": None}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | names))
    return lambda text: bos + backend.encode(text).ids


def pieces(folder, settings):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CODE.splitlines()),
        model_writer=written,
        model_type="bpe",
        vocab_size=310,
        byte_fallback=True,
        split_digits=True,
        required_chars="0456789",
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(written.getvalue())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"legacy": False}))
    return lambda text: sentencepiece.SentencePieceProcessor(model_proto=written.getvalue()).encode(
        text, add_bos=True
    )


def stand_in(kind, folder):
    """The plain model, and a function from text to the ids that it was trained on."""
    _, config, tokenizer_class = KINDS[kind]
    settings = dict(config)
    rope = {"rope_theta": settings.pop("rope_theta"), "rope_type": "default"}
    if scaling := settings.pop("rope_scaling", None):
        rope |= {"rope_type": scaling["type"], "factor": scaling["factor"]}
    plain = tiny_module(settings.pop("model_type"), rope_parameters=rope, **settings)
    weights = {name: value.bfloat16() for name, value in plain.named_parameters()}
    plain.load_state_dict(weights, strict=False)
    if kind == "llama2":
        weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(4)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    published = SIZES | {"num_hidden_layers": 4, "torch_dtype": "bfloat16"} | config
    (folder / "config.json").write_text(json.dumps(published))
    write = pieces if kind in ("codellama", "llama2") else byte_level
    asked = {"tokenizer_class": tokenizer_class, "add_bos_token": "qwen" not in kind}
    return plain, write(folder, asked)


def test_every_model_of_the_paper_has_one_stand_in():
    paper = yaml.safe_load((Path(__file__).parents[2] / "config/paper.yaml").read_text())
    ids = [model["id"] for model in paper["models"] + paper["cruxeval"]["extra_models"]]
    assert [sum(bool(re.search(kind[0], id)) for kind in KINDS.values()) for id in ids] == [1] * 20


@pytest.mark.parametrize("kind", KINDS)
def test_a_stand_in_gets_its_own_tokens_and_logits(kind, tmp_path):
    plain, encode = stand_in(kind, tmp_path)
    model = brewlens.load(tmp_path, dtype="float32", engine="fast")
    assert model.encode([CODE]) == [encode(CODE)]
    digits = [encode(CODE + digit)[-1] for digit in "0123456789"]
    expected = hooked_logits(plain, encode(CODE))[digits]
    np.testing.assert_allclose(model.capture([CODE]).output.logits[0], expected, atol=1e-3)


def test_a_tokenizer_in_memory_gets_its_lost_bos_unless_its_owner_turned_it_off(tmp_path):
    plain, encode = stand_in("deepseek", tmp_path)
    tokenizer = brewlens.load(tmp_path).tokenizer
    assert tokenizer.encode(CODE) == encode(CODE)[1:]
    assert brewlens.load(plain, tokenizer=tokenizer).encode([CODE]) == [encode(CODE)]

    (other := tmp_path / "other").mkdir()
    plain, encode = stand_in("llama2", other)
    tokenizer = AutoTokenizer.from_pretrained(other)
    tokenizer.add_bos_token = False
    assert brewlens.load(plain, tokenizer=tokenizer).encode([CODE]) == [encode(CODE)[1:]]
