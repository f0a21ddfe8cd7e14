"""What the benchmarks run on: CUE-Bench programs, and a real model or random weights."""

import argparse
from random import Random
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from brewlens.benchmark.cue_bench import CUE_BENCH
from brewlens.benchmark.protocol import Program
from brewlens.engine.loading.load import default_dtype, load
from brewlens.engine.model import Model

SHAPES = {
    "qwen2.5-coder-7b": {
        "model_type": "qwen2",
        "num_hidden_layers": 28,
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "vocab_size": 152064,
    },
    "qwen2.5-coder-0.5b": {
        "model_type": "qwen2",
        "num_hidden_layers": 24,
        "hidden_size": 896,
        "intermediate_size": 4864,
        "num_attention_heads": 14,
        "num_key_value_heads": 2,
        "vocab_size": 151936,
    },
    "tiny": {
        "model_type": "qwen2",
        "num_hidden_layers": 8,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "vocab_size": 2048,
    },
}


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="hub id or folder")
    parser.add_argument("--shape", choices=SHAPES, help="random weights instead; no download")
    parser.add_argument("--dtype", default="auto", choices=["auto", "float32", "bfloat16"])


def chosen_model(given: argparse.Namespace) -> Model:
    if given.shape is None:
        return load(given.model, dtype=given.dtype, engine="fast")
    return Model(*random_model(given.shape, given.dtype), "fast", {"id": f"random {given.shape}"})


def random_model(shape: str, dtype: str = "auto") -> tuple[Any, PreTrainedTokenizerFast]:
    precision = getattr(torch, default_dtype("auto") if dtype == "auto" else dtype)
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        config = AutoConfig.for_model(**SHAPES[shape])
        return AutoModelForCausalLM.from_config(config, dtype=precision), _trained_tokenizer()


def programs(count: int, task: str | None = None) -> list[Program]:
    """Single-digit programs from random configurations of one family, or of all six."""
    rng, drawn = Random(0), []
    while len(drawn) < count:
        family = CUE_BENCH[task or rng.choice(list(CUE_BENCH))]
        levels = {name: rng.choice(values) for name, values in family.task.dimensions.items()}
        while True:
            program = family.draw(rng, False, **levels)
            if isinstance(program, Program) and str(program.answer) in family.task.answers:
                drawn.append(program)
                break
    return drawn


def _trained_tokenizer() -> PreTrainedTokenizerFast:
    """Byte-level BPE with single digits, like Qwen's, so that prompts have realistic lengths."""
    tokenizer = Tokenizer(models.BPE())
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), words])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=2048, initial_alphabet=words.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([program.prompt for program in programs(2000)], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)
