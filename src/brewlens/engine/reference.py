"""The nnsight engine: whole forward passes with traced edits. It defines what the fast one does."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from nnsight import NNsight
from torch import Tensor

from brewlens.core.arrays import Ints
from brewlens.engine.edits import Site
from brewlens.engine.plan import Editor, Plan
from brewlens.engine.readout import Readout, reduce_vocabulary
from brewlens.engine.structure import Structure, stream


def equal_lengths(prompts: Sequence[Sequence[int]]) -> Iterator[Ints]:
    """Groups that need no padding, which not every architecture can mask."""
    lengths = np.array([len(prompt) for prompt in prompts])
    return (np.flatnonzero(lengths == length) for length in np.unique(lengths))


class ReferenceEngine:
    name = "nnsight"

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        accepted = inspect.signature(structure.module.forward).parameters
        self.options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}

    @cached_property
    def envoy(self) -> Any:
        """Wrapping changes every submodule, so it lasts only while the module is borrowed."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*has a submodule named")  # None that we address.
            return NNsight(self.structure.module)

    def release(self) -> None:
        vars(self).pop("envoy", None)

    def capture(self, prompts: list[list[int]], answer_ids: list[int]) -> tuple[Tensor, Readout]:
        n_layers = len(self.structure.blocks)
        sites: list[tuple[int, Site]] = [(layer, "block") for layer in range(n_layers)]
        hidden = torch.empty(len(prompts), n_layers, self.structure.width)
        readout = Readout.empty(len(prompts), len(answer_ids))
        for rows in equal_lengths(prompts):
            states, logits = self.trace([prompts[row] for row in rows], sites)
            hidden[rows] = states[:, 1:]
            readout[rows] = reduce_vocabulary([logits], answer_ids)
        return hidden, readout

    def prefill(self, prompts: list[list[int]]) -> list[list[int]]:
        return prompts

    def resume(self, prefix: list[list[int]], plan: Plan, answer_ids: list[int]) -> Readout:
        prompts = [prefix[prompt] for prompt in plan.prompt]
        readout = Readout.empty(len(prompts), len(answer_ids))
        for rows in equal_lengths(prompts):
            editor = Editor(plan.select(rows), self.structure.device)
            _, logits = self.trace([prompts[row] for row in rows], editor.sites(), editor)
            readout[rows] = reduce_vocabulary([logits], answer_ids)
        return readout

    def lens(self, states: Tensor, answer_ids: Sequence[int]) -> Tensor:
        """Patch the last block of a one-token pass, so the model applies its own read-out."""
        first = np.zeros(len(states), np.int64)
        last_layer = first + len(self.structure.blocks) - 1
        plan = Plan.of_patches(first, last_layer, states.float().cpu().numpy())
        return torch.from_numpy(self.resume([[answer_ids[0]]], plan, list(answer_ids)).logits)

    def trace(
        self,
        prompts: list[list[int]],
        sites: Sequence[tuple[int, Site]],
        editor: Editor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """One pass over prompts of equal length, editing at `sites` or else recording there.

        Returns the last token's embedding and recorded outputs [n, 1 + sites, d], and its logits.
        """
        ids = torch.tensor(prompts, device=self.structure.device)
        first_block = self.envoy.get(self.structure.path(0, "block"))
        parts = [self.envoy.get(self.structure.path(*site)) for site in sites]
        states: list[Tensor] = []
        outputs: list[Any] = []
        with self.envoy.trace(
            input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **self.options
        ):
            states.append(_copy(first_block.input[:, -1]))
            for part, (layer, site) in zip(parts, sites, strict=True):
                last_token = stream(part.output)[:, -1]
                if editor is None:
                    states.append(_copy(last_token))
                else:
                    editor.apply(last_token, layer, site)
            outputs.append(self.envoy.output)
        return torch.stack(states, dim=1), outputs[0].logits[:, -1].float()


def _copy(view: Tensor) -> Tensor:
    """A view would keep the whole sequence alive, and change with it."""
    return view.to("cpu", torch.float32, copy=True)
