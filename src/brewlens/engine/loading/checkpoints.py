"""Read a model's files with transformers, refusing what would give wrong results in silence."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from brewlens.core.errors import BrewlensError
from brewlens.engine.loading.adapters import apply_adapter, require_peft
from brewlens.engine.loading.checkpoint_files import (
    ADAPTER_CONFIG,
    PICKLES,
    has_tokenizer,
    matching,
    weight_files,
)
from brewlens.engine.loading.download import ModelRecord
from brewlens.engine.loading.tokenizer_files import read_tokenizer

#: Masks and frequencies that older versions stored, and that are computed now.
_CONSTANTS = re.compile(r"\.((attn|attention)\.(masked_)?bias|causal_mask|inv_freq|position_ids)$")


def has_adapter(files: ModelRecord) -> bool:
    return (Path(files["path"]) / ADAPTER_CONFIG).is_file()


def read_config(files: ModelRecord, trust_remote_code: bool) -> Any:
    if has_adapter(files):
        require_peft(files["id"])
    with _explained(files["id"]):
        config = AutoConfig.from_pretrained(
            files.get("base", files)["path"],
            trust_remote_code=trust_remote_code,
            local_files_only=True,
        )
    _loader(config, files["id"])
    return config


def find_tokenizer(files: ModelRecord, trust_remote_code: bool) -> Any:
    """The tokenizer that was named, or the model's own, or its base's."""
    for part in (files.get("tokenizer"), files, files.get("base")):
        if part and has_tokenizer(Path(part["path"])):
            with _explained(f"the tokenizer of {part['id']}"):
                return read_tokenizer(Path(part["path"]), trust_remote_code)
    raise BrewlensError(
        f"{files['id']} has no tokenizer, as is usual for a training checkpoint. Name the one that "
        "it was trained with: `tokenizer=` in Python, the model's `tokenizer` in the config, or "
        "--tokenizer."
    )


def read_module(
    files: ModelRecord, config: Any, dtype: str, device_map: str, trust_remote_code: bool
) -> Any:
    name, base = files["id"], files.get("base", files)
    capped = getattr(config.get_text_config(), "attn_logit_softcapping", None) is not None
    with _explained(name), _quietly(), _without_adapter(Path(base["path"])) as folder:
        module, report = _loader(config, name).from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            device_map=device_map,
            # `fetch` lists pickles only when they are allowed.
            use_safetensors=not matching(weight_files(base.get("files", []), False), PICKLES),
            weights_only=True,
            output_loading_info=True,
            # The default attention leaves a soft cap out. And a config may name code on the hub.
            attn_implementation="eager" if capped else None,
            # Otherwise, on CUDA, transformers downloads kernels from the hub and runs them.
            use_kernels=False,
            trust_remote_code=trust_remote_code,
            local_files_only=True,
        )
        _require_all_used(report, base["id"])
        if has_adapter(files):
            apply_adapter(module, Path(files["path"]), name)
    if any(weight.is_meta for weight in module.parameters()):
        raise BrewlensError(
            f"{name} does not fit in the visible GPUs. Use more or larger GPUs, dtype bfloat16, "
            "or device cpu."
        )
    return module.eval().requires_grad_(False)


def _loader(config: Any, name: str) -> Any:
    """The class that loads this model. A vision-language model is loaded whole, and given text."""
    if not config.is_encoder_decoder:
        if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return AutoModelForImageTextToText
        remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
        if remote or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return AutoModelForCausalLM
    raise BrewlensError(
        f"{name} (type '{config.model_type}') is not a causal decoder. "
        "Use a decoder-only language model."
    )


def _require_all_used(report: dict[str, Any], name: str) -> None:
    if missing := sorted(report["missing_keys"]):
        raise BrewlensError(
            f"{name} lacks {len(missing)} weights of a causal decoder, such as {missing[0]}, "
            "which would be left random. Use a complete language-model checkpoint."
        )
    if unused := sorted(key for key in report["unexpected_keys"] if not _CONSTANTS.search(key)):
        raise BrewlensError(
            f"{name} has {len(unused)} weights that the model in its config.json does not use, "
            f"such as {', '.join(unused[:3])}, so it would not be the model that was saved. Use "
            "the config that belongs to these weights. If they do not matter, load the model "
            "with transformers, and pass that object or save it again."
        )


@contextmanager
def _without_adapter(folder: Path) -> Iterator[Path]:
    """transformers would apply an adapter that lies beside its base, and report on it alone."""
    if not (folder / ADAPTER_CONFIG).is_file():
        yield folder
        return
    with TemporaryDirectory() as view:
        for path in folder.iterdir():
            if not path.name.startswith("adapter_"):
                Path(view, path.name).symlink_to(path.absolute())
        yield Path(view)


@contextmanager
def _quietly() -> Iterator[None]:
    """Load without progress bars, and without drawing on the caller's random numbers."""
    shown = transformers.logging.is_progress_bar_enabled()
    if shown:
        transformers.logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        if shown:
            transformers.logging.enable_progress_bar()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except BrewlensError:
        raise
    except UnpicklingError as error:
        raise BrewlensError(
            f"The .bin weights of {name} are damaged, or hold more than tensors, which is never "
            "read. Save the model again with save_pretrained."
        ) from error
    # An ImportError names the package that a quantised model needs.
    except (OSError, ValueError, RuntimeError, ImportError, EOFError, SafetensorError) as error:
        raise BrewlensError(f"Cannot load {name}: {' '.join(str(error).split())}") from error
