"""PEFT adapters: apply one from its files, and say which are active in a module."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from brewlens.core.errors import BrewlensError


def require_peft(name: str) -> None:
    if find_spec("peft") is None:
        raise BrewlensError(
            f"{name} holds a PEFT adapter, which needs the package peft. Install it with "
            "`pip install peft`."
        )


def apply_adapter(module: Any, folder: Path, name: str) -> None:
    """Put the adapter's layers into `module`. They are not merged, which would round them."""
    import peft

    config = peft.PeftConfig.from_pretrained(str(folder))
    require_in_layers(config, name)
    renamed = getattr(module, "_checkpoint_conversion_mapping", {})
    _grow_vocabulary(module, peft.load_peft_weights(str(folder), "cpu", renamed), name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*adapter keys")  # Refused below.
        report = peft.PeftModel(module, config).load_adapter(
            str(folder), "default", torch_device="cpu", key_mapping=renamed
        )
    for keys, fault in (
        (report.unexpected_keys, "has weights that fit no layer of its base"),
        (report.missing_keys, "lacks weights that its config calls for"),
    ):
        if keys:
            raise BrewlensError(
                f"The adapter {name} {fault}, such as {min(keys)}. Check that its "
                "adapter_config.json belongs to it and names the base that it was trained on."
            )


def require_in_layers(config: Any, name: str) -> None:
    """Refuse an adapter that works in PEFT's wrapper: the engines run the model's layers only."""
    kind = _kind(config)
    if getattr(config, "alora_invocation_tokens", None):
        kind = "activated LORA"
    elif not (config.is_prompt_learning or kind in ("ADAPTION_PROMPT", "XLORA", "POLY")):
        return
    raise BrewlensError(
        f"The adapter of {name} is of the kind {kind}, which works outside the model's layers and "
        "would be left out. Use one that changes weights, such as LoRA, DoRA or IA3."
    )


def active_adapters(module: Any) -> list[dict[str, Any]]:
    """The adapters that change what the module computes now, merged or not."""
    configs = getattr(module, "peft_config", {})
    names: set[str] = set()
    for part in module.modules() if configs else ():
        if hasattr(part, "merged_adapters") and not part.disable_adapters:
            names.update(part.merged_adapters or part.active_adapters)
    return [{"name": name, "type": _kind(configs[name])} for name in sorted(names & set(configs))]


def _kind(config: Any) -> str:
    return str(getattr(config.peft_type, "value", config.peft_type))


def _grow_vocabulary(module: Any, weights: dict[str, Any], name: str) -> None:
    """A fine-tune that added tokens stores whole embeddings, with more rows than its base's."""
    paths = {part: path for path, part in module.named_modules()}
    embedding, head = module.get_input_embeddings(), module.get_output_embeddings()

    def stored_rows(part: Any) -> int | None:
        endings = (f".{paths[part]}.weight", f".{paths[part]}.base_layer.weight")
        return next((len(value) for key, value in weights.items() if key.endswith(endings)), None)

    rows = stored_rows(embedding)
    if rows in (None, len(embedding.weight)):
        return
    if stored_rows(head) != rows and head.weight is not embedding.weight:
        raise BrewlensError(
            f"The adapter {name} has embeddings for {rows:,} tokens and no head for them. Save it "
            "with `save_embedding_layers=True`."
        )
    module.resize_token_embeddings(rows, mean_resizing=False)
