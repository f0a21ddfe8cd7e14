"""`brewlens.load`: a model from a hub id, a folder or an object in memory."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import PreTrainedModel

from brewlens.core.errors import BrewlensError
from brewlens.engine.edits import require_known
from brewlens.engine.loading.adapters import require_in_layers
from brewlens.engine.loading.checkpoints import (
    find_tokenizer,
    has_adapter,
    read_config,
    read_module,
)
from brewlens.engine.loading.devices import default_dtype, device_map
from brewlens.engine.loading.download import (
    ModelRecord,
    fetch,
    fetch_tokenizer,
    require_files,
    require_unchanged,
)
from brewlens.engine.model import Model
from brewlens.engine.text.tokens import SPECIAL_TOKENS, Tokens, context_length

_DTYPES = ("auto", "float32", "bfloat16", "float16")
_ENGINES = ("auto", "fast", "nnsight")


def load(
    model: str | Path | torch.nn.Module | Model,
    *,
    tokenizer: Any = None,
    revision: str | None = None,
    dtype: str = "auto",
    device: str = "auto",
    engine: str = "auto",
    special_tokens: str = "tokens",
    allow_pickle: bool = False,
    trust_remote_code: bool = False,
) -> Model:
    """Load a hub id or a folder, of a model or a PEFT adapter, or take a model in memory.

    A model in memory is not copied, and is left as it was found. Each call sees its weights as
    they then are. `tokenizer` is an object, a hub id or a folder; by default, the model's own.
    With `special_tokens="text"`, a special token written in a prompt is read as plain text.
    `allow_pickle` permits .bin weights. docs/models.md describes the options.
    """
    require_known("dtype", dtype, _DTYPES)
    require_known("engine", engine, _ENGINES)
    require_known("special_tokens", special_tokens, SPECIAL_TOKENS)
    if isinstance(model, str | Path):
        named = tokenizer if isinstance(tokenizer, str | Path) else None
        with TemporaryDirectory() as memo:
            files = fetch(model, revision, trust_remote_code, Path(memo), allow_pickle, named)
            given = None if named or tokenizer is None else _tokenizer(tokenizer, trust_remote_code)
            read = load_files(
                files, dtype, device, engine, trust_remote_code, special_tokens, given
            )
            require_unchanged(files, Path(memo))
        return read
    if isinstance(model, Model):
        asked = (tokenizer, revision, dtype, device, engine, special_tokens)
        if asked != (None, None, "auto", "auto", "auto", "tokens"):
            raise BrewlensError("This model is loaded already. Give options to the first `load`.")
        return model

    module = _unwrapped(model)
    if revision is not None:
        raise BrewlensError(f"A model in memory has no revision '{revision}'. Remove it.")
    if tokenizer is None and not (tokenizer := module.name_or_path):
        raise BrewlensError("Pass the model's tokenizer too: `load(model, tokenizer=tokenizer)`.")
    words = _tokenizer(tokenizer, trust_remote_code)
    loaded = Model(module, words, engine, special_tokens=special_tokens, shared=True)
    place = loaded.structure.device
    if dtype not in ("auto", str(loaded.dtype).removeprefix("torch.")) or (
        device not in ("auto", place.type, str(place))
    ):
        raise BrewlensError(
            f"The model is {loaded.dtype} on {place}, and a model in memory is left as it is. "
            "Convert it with its own `.to(...)`, and leave `dtype` and `device` out."
        )
    return loaded


def load_files(
    files: ModelRecord,
    dtype: str,
    device: str,
    engine: str,
    trust_remote_code: bool,
    special_tokens: str = "tokens",
    tokenizer: Any = None,
) -> Model:
    require_files(files)
    place, dtype = device_map(device), default_dtype(device) if dtype == "auto" else dtype
    config = read_config(files, trust_remote_code)
    if tokenizer is None:
        tokenizer = find_tokenizer(files, trust_remote_code)
    module = read_module(files, config, dtype, place, trust_remote_code)
    source: dict[str, Any] = _identity(files)
    for key, part in (("base", files.get("base")), ("tokenizer", files.get("tokenizer"))):
        if part:
            source[key] = _identity(part)
    return Model(module, tokenizer, engine, source, special_tokens)


def load_tokens(special_tokens: str = "tokens", **options: Any) -> Tokens:
    """What checks prompts and answers, from a model's small files. `options` are `fetch`'s."""
    files, trusted = fetch(**options, weights=False), options.get("trust_remote_code", False)
    config, tokenizer = read_config(files, trusted), find_tokenizer(files, trusted)
    # An adapter's weights may hold more embeddings than its base's config says.
    embeddings = None if has_adapter(files) else config.get_text_config().vocab_size
    return Tokens(tokenizer, context_length(config), embeddings, special_tokens)


def _identity(files: ModelRecord) -> dict[str, Any]:
    return {"id": files["id"], "revision": files["revision"]}


def _tokenizer(given: Any, trust_remote_code: bool) -> Any:
    if isinstance(given, str | Path):
        try:
            return find_tokenizer(fetch_tokenizer(given, trust_remote_code), trust_remote_code)
        except BrewlensError as error:
            raise BrewlensError(f"{error} You can also pass an object as `tokenizer=`.") from error
    tokenizer = getattr(given, "tokenizer", given)  # A vision-language model's processor.
    for candidate in (given, tokenizer):
        if hasattr(candidate, "bos_token_id") and hasattr(candidate, "encode"):
            return candidate
    raise BrewlensError(
        f"`tokenizer=` is a {type(given).__name__}. Pass a transformers tokenizer, a hub id or "
        "a folder."
    )


def _unwrapped(model: Any) -> Any:
    """The transformers model inside PEFT's, torch.compile's or data parallelism's wrapper."""
    while not isinstance(model, PreTrainedModel):
        children = dict(model.named_children()) if isinstance(model, torch.nn.Module) else {}
        if (inner := children.get("_orig_mod", children.get("module"))) is not None:
            model = inner
        elif children and hasattr(model, "get_base_model"):
            for config in model.peft_config.values():
                require_in_layers(config, "this model")
            model = model.get_base_model()
        else:
            raise BrewlensError(
                f"Cannot load a {type(model).__name__}. Pass a hub id, a folder, or a transformers "
                "or PEFT model; of a pipeline or a trainer, pass its `.model`."
            )
    if any(weight.is_meta for weight in model.parameters()):
        raise BrewlensError(
            "Some of the model's weights are offloaded or were never loaded. Load it whole, on "
            "one or more GPUs or on the CPU."
        )
    if model.config.is_encoder_decoder or model.get_output_embeddings() is None:
        raise BrewlensError(
            f"{type(model).__name__} is not a causal decoder with its language-model head. Load "
            "the model with AutoModelForCausalLM."
        )
    return model
