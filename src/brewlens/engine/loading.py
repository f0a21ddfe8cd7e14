"""Load a Hugging Face decoder, refusing anything that would give wrong results in silence."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from brewlens.core.errors import BrewlensError
from brewlens.engine.download import ModelRecord, fetch
from brewlens.engine.model import Model

_DTYPES = ("auto", "float32", "bfloat16", "float16")
_ENGINES = ("auto", "fast", "nnsight")


def load(
    model: str | Path,
    *,
    revision: str | None = None,
    dtype: str = "auto",
    device: str = "auto",
    engine: str = "auto",
    trust_remote_code: bool = False,
) -> Model:
    """Load a hub id or a folder. config/README.md describes the options, under `models`."""
    for name, value, allowed in (("dtype", dtype, _DTYPES), ("engine", engine, _ENGINES)):
        if value not in allowed:
            raise BrewlensError(f"Unknown {name} {value!r}. Use one of {', '.join(allowed)}.")
    files = fetch(model, revision, trust_remote_code)
    return load_files(files, dtype, device, engine, trust_remote_code)


def default_dtype(device: str) -> str:
    return "float32" if _device_map(device) == "cpu" else "bfloat16"


def load_files(
    files: ModelRecord, dtype: str, device: str, engine: str, trust_remote_code: bool
) -> Model:
    name, folder = files["id"], files["path"]
    if not Path(folder).is_dir():
        raise BrewlensError(
            f"The files of {name} are no longer in {folder}. "
            "Delete the model's file under results/models to download it again."
        )
    device_map = _device_map(device)
    options = {"trust_remote_code": trust_remote_code, "local_files_only": True}
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(folder, **options)
        _require_decoder(config, name)
        tokenizer = AutoTokenizer.from_pretrained(folder, **options)
        module, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, default_dtype(device) if dtype == "auto" else dtype),
            device_map=device_map,
            use_safetensors=True,
            output_loading_info=True,
            # The default attention of these models leaves their soft cap out.
            attn_implementation="eager" if _caps_attention(config) else None,
            **options,
        )
    except BrewlensError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise BrewlensError(f"Cannot load {name}: {' '.join(str(error).split())}") from error
    if missing := sorted(report["missing_keys"]):
        raise BrewlensError(
            f"{name} lacks {len(missing)} weights of a causal decoder, such as {missing[0]}, "
            "which would be left random. Use a complete language-model checkpoint."
        )
    if any(weight.is_meta for weight in module.parameters()):
        raise BrewlensError(
            f"{name} does not fit in the visible GPUs. Use more or larger GPUs, dtype bfloat16, "
            "or device cpu."
        )
    return Model(
        module.requires_grad_(False), tokenizer, engine, {"id": name, "revision": files["revision"]}
    )


def _device_map(device: str) -> str:
    """accelerate's "auto" spreads the blocks over all visible GPUs."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return "auto" if gpus > 1 else "cuda" if gpus else "cpu"
    present = ["cpu", *["cuda"] * (gpus > 0), *(f"cuda:{index}" for index in range(gpus))]
    if device not in present:
        raise BrewlensError(f"There is no device {device!r} here. Use auto, {', '.join(present)}.")
    return device


def _require_decoder(config: Any, name: str) -> None:
    known = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    if config.is_encoder_decoder or not (known or remote):
        raise BrewlensError(
            f"{name} (type '{config.model_type}') is not a causal decoder. "
            "Use a decoder-only language model."
        )


def _caps_attention(config: Any) -> bool:
    return getattr(config.get_text_config(), "attn_logit_softcapping", None) is not None
