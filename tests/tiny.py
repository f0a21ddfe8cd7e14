"""Tiny random models of real architectures, with a byte-level tokenizer."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

WORDS = "True False yes no def return if else elif for in range self class The value of is None"
SIZES = {
    "vocab_size": 400,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": 0,
}
CHAT_TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>\n{{ m.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>\n{% endif %}"
)


def tiny_tokenizer(chat_template=None):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Digits(individual_digits=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    text = [*WORDS.split(), f" {WORDS} A B C D =", "\n    x", "\n        x"]
    tokenizer.train_from_iterator(text, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|endoftext|>", chat_template=chat_template
    )


def tiny_module(architecture="llama", layers=4, seed=0, **config):
    sizes = SIZES | {"num_hidden_layers": layers}
    settings = {key: value for key, value in (sizes | config).items() if value is not ...}
    torch.manual_seed(seed)
    module = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings))
    return with_large_weights(module)


def with_large_weights(module):
    """Default weights are so small, and biases and gains so plain, that mistakes would not show."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.add_(torch.randn_like(weight) * 0.15)
    return module.eval()


def save_tiny(folder, architecture="llama", layers=4, seed=0, **config):
    tiny_module(architecture, layers, seed, **config).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return Path(folder)
