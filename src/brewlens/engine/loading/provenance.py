"""What a module is made of, for stored results."""

import hashlib
from typing import Any

import torch

from brewlens.engine.loading.adapters import active_adapters

_ROW, _ROWS = 1024, 1024


def fingerprint(module: Any) -> str:
    """A digest that tells weights apart by their values, whatever their device, dtype or files.

    It hashes exact sums of their bits, row by row, so that only those sums leave a GPU.
    """
    digest = hashlib.sha256()
    if adapters := active_adapters(module):
        # A LoRA layer's factors are not among its weights.
        scales = [part.scaling for part in module.modules() if hasattr(part, "lora_A")]
        digest.update(repr((adapters, scales)).encode())
    for weight in module.state_dict().values():
        if not isinstance(weight, torch.Tensor):
            continue
        if type(weight) is not torch.Tensor:
            weight = weight.dequantize()
        for chunk in weight.flatten().split(_ROW * _ROWS):
            bits = chunk.float().contiguous().view(torch.int32)
            rows = bits.view(-1, _ROW if len(bits) % _ROW == 0 else len(bits))
            digest.update(rows.sum(dim=1).cpu().numpy().tobytes())
    return digest.hexdigest()[:40]


def quantisation(module: Any) -> str | None:
    config = getattr(module.config, "quantization_config", None)
    if config is None:
        return None
    settings = config if isinstance(config, dict) else config.to_dict()
    method = settings.get("quant_method")
    bits = [
        f"{n}-bit" for n in (4, 8) if settings.get(f"load_in_{n}bit") or settings.get("bits") == n
    ]
    return " ".join([str(getattr(method, "value", method)), *bits])


def couples_rows(module: Any) -> bool:
    """Whether a batch's rows affect each other, as when LLM.int8 picks its outlier columns."""
    return any(
        type(part).__name__ == "Linear8bitLt" and part.state.threshold > 0
        for part in module.modules()
    )
