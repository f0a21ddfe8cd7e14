"""The tuned lens (Belrose et al., 2023): an affine translator per layer, before the read-out."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from brewlens.core.errors import BrewlensError
from brewlens.core.files import atomic
from brewlens.core.identity import Record, described, same_model
from brewlens.core.notebook import view
from brewlens.engine.kernels import exact_kernels
from brewlens.storage.parquet import File, MemoryFile

_KEY = "brewlens.tuned_lens"


@dataclass(frozen=True, repr=False)
class TunedLens:
    """Layer ℓ's state h is read as h + weight[ℓ] h + bias[ℓ]. The last layer's are zero."""

    #: [L, d, d]
    weight: Tensor
    #: [L, d]
    bias: Tensor
    #: The record of the model that it was fitted to.
    model: dict[str, Any]
    #: By `layer`, in nats a token of held-out text: `tuned_lens_kl` and `logit_lens_kl`, each from
    #: the model's final distribution; and the numbers of `train_tokens` and `held_out_tokens`.
    kl: pl.DataFrame

    @exact_kernels()
    def translate(self, states: Tensor) -> Tensor:
        """[..., L, d] states as the last layer's, in float32 and on their own device."""
        own = states.to(self.weight.device, torch.float32)
        moved = own + torch.einsum("...lj,lij->...li", own, self.weight) + self.bias
        return moved.to(states.device)

    def require_model(self, record: Record) -> None:
        if not same_model(record, self.model):
            raise BrewlensError(
                f"The tuned lens was fitted on another model: {described(self.model)}, not "
                f"{described(record)}. Fit one to this model with `brewlens.fit_tuned_lens`."
            )

    def to_bytes(self) -> bytes:
        about = {"model": self.model, "kl": self.kl.to_dict(as_series=False)}
        tensors = {"weight": self.weight, "bias": self.bias}
        return safetensors.torch.save(tensors, {_KEY: json.dumps(about)})

    def save(self, path: str | Path) -> None:
        """As safetensors. Whatever takes a tuned lens also takes the file's path."""
        with atomic(Path(path).expanduser()) as scratch:
            scratch.write_bytes(self.to_bytes())

    def __repr__(self) -> str:
        return f"A tuned lens of {self.model['id']}. `.kl` holds its error by layer."

    def _repr_html_(self) -> str:
        return view(repr(self), self.kl)


def tuned_lens_of(source: TunedLens | str | File) -> TunedLens:
    """A lens as it is, or the one in a file that `save` wrote or that a study holds in memory."""
    if isinstance(source, TunedLens):
        return source
    if isinstance(source, MemoryFile):
        with tempfile.NamedTemporaryFile() as copy:  # safetensors reads metadata only from a path.
            Path(copy.name).write_bytes(source.content or b"")
            return tuned_lens_of(copy.name)
    try:
        with safe_open(Path(source).expanduser(), "pt") as file:
            about = json.loads((file.metadata() or {})[_KEY])
            weight, bias = file.get_tensor("weight"), file.get_tensor("bias")
            return TunedLens(weight, bias, about["model"], pl.DataFrame(about["kl"]))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise BrewlensError(
            f"{source} is not a readable tuned lens ({type(error).__name__}: {error}). Give a "
            "run's lenses/MODEL/tuned_lens.safetensors, or a file that a lens's `save` wrote."
        ) from error
