"""The nnsight engine: whole forward passes with traced edits. It defines what the fast one does."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Ints
from brewlens.engine.anatomy.structure import Structure, Visit
from brewlens.engine.anatomy.watching import stream
from brewlens.engine.edits import Place, Site
from brewlens.engine.passes.own_cache import branch_states
from brewlens.engine.passes.plan import Editor, Plan
from brewlens.engine.passes.readout import Readout, reduce_vocabulary
from brewlens.engine.passes.trees import Tree


def equal_lengths(prompts: Sequence[Sequence[int]]) -> Iterator[Ints]:
    """Groups of prompts that need no padding, which not every architecture can mask."""
    lengths = np.array([len(prompt) for prompt in prompts])
    return (np.flatnonzero(lengths == length) for length in np.unique(lengths))


class ReferenceEngine:
    name = "nnsight"

    def __init__(self, structure: Structure) -> None:
        self.structure = structure

    @cached_property
    def envoy(self) -> Any:
        """nnsight's wrapper. It changes every submodule, so it lasts only while we borrow them."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*has a submodule named")  # None that we address.
            return _nnsight().NNsight(self.structure.module)

    def release(self) -> None:
        vars(self).pop("envoy", None)

    def capture(self, prompts: list[list[int]], answer_ids: list[int]) -> tuple[Tensor, Readout]:
        hidden = torch.empty(len(prompts), len(self.structure.blocks), self.structure.width)
        readout = Readout.empty(len(prompts), len(answer_ids))
        for rows in equal_lengths(prompts):
            own = [prompts[row] for row in rows]
            states, logits = self._recorded(own, np.zeros_like(rows), self.structure.places())
            hidden[rows] = torch.stack(states, dim=1)
            readout[rows] = reduce_vocabulary([logits], answer_ids)
        return hidden, readout

    def states_at(
        self, prompts: list[list[int]], back: Ints, places: Sequence[Place]
    ) -> list[Tensor]:
        groups = list(equal_lengths(prompts))
        found = [self._recorded([prompts[r] for r in own], back[own], places)[0] for own in groups]
        order = np.argsort(np.concatenate(groups))
        return [torch.cat(parts)[order] for parts in zip(*found, strict=True)]

    def all_states(self, tokens: list[int]) -> Tensor:
        """Each block's output at every token of one text, [L, tokens, d], on the CPU."""
        structure, states = self.structure, list[Tensor]()

        def record(_: int, __: Site, value: Tensor) -> None:
            states.append(value[0].to("cpu", copy=True))

        with structure.hooked(structure.places(), record):
            structure.forward(torch.tensor([tokens], device=structure.device))
        return torch.stack(states)

    def branch(self, trees: Sequence[Tree]) -> Tensor:
        return branch_states(self.structure, trees)

    def prefill(self, prompts: list[list[int]], reach: int = 0) -> list[list[int]]:
        return prompts

    def resume(self, prefix: list[list[int]], plan: Plan, answer_ids: list[int]) -> Readout:
        readout = Readout.empty(len(plan.prompt), len(answer_ids))
        for rows, _, logits in self._edited(prefix, plan):
            readout[rows] = reduce_vocabulary([logits], answer_ids)
        return readout

    def final_states(self, prefix: list[list[int]], plan: Plan) -> Tensor:
        final = torch.empty(len(plan.prompt), self.structure.width)
        for rows, states, _ in self._edited(prefix, plan):
            final[rows] = states
        return final

    def unembed(self, states: Tensor) -> Tensor:
        """A one-token pass whose last block returns `states`, for the model's own read-out."""

        def swap(_: Any, __: Any, output: Any) -> Any:
            own = states[:, None].to(stream(output).device, torch.float32)
            return (own, *output[1:]) if isinstance(output, tuple | list) else own

        # GPT-1, which has no final norm, gives the last block's output the shape of its batch.
        rows = 1 if self.structure.has_final_norm else len(states)
        ids = torch.zeros((rows, 1), dtype=torch.int64, device=self.structure.device)
        with self.structure.blocks[-1].register_forward_hook(swap):
            return torch.as_tensor(self.structure.forward(ids).logits[:, -1].float())

    def read(self, states: Tensor, answer_ids: list[int]) -> Readout:
        return reduce_vocabulary([self.unembed(states)], answer_ids)

    def lens(self, states: Tensor, answer_ids: Sequence[int]) -> Tensor:
        """Patch the last block of a one-token pass, so the model applies its own read-out."""
        first = np.zeros(len(states), np.int64)
        last_layer = first + len(self.structure.blocks) - 1
        plan = Plan.of_patches(first, last_layer, states.float().cpu().numpy())
        return torch.from_numpy(self.resume([[answer_ids[0]]], plan, list(answer_ids)).logits)

    def trace(
        self, prompts: list[list[int]], places: Sequence[Place], visit: Visit, **options: Any
    ) -> Tensor:
        """The last token's logits in one pass over prompts of equal length.

        `visit` gets the value of each of `places`, which are in the order of a forward pass.
        """
        structure = self.structure
        ids = torch.tensor(prompts, device=structure.device)
        parts = [self.envoy.get(structure.path(*place)) for place in places]
        outputs: list[Any] = []
        with structure.last_logits_only():  # noqa: SIM117  nnsight reads the inner block's source.
            with self.envoy.trace(
                input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **options
            ):
                for place, part in zip(places, parts, strict=True):
                    visit(*place, part.input if structure.is_input(*place) else stream(part.output))
                outputs.append(self.envoy.output)
        return torch.as_tensor(outputs[0].logits[:, -1].float())

    def _recorded(
        self,
        prompts: list[list[int]],
        back: Ints,
        places: Sequence[Place],
        editor: Editor | None = None,
    ) -> tuple[list[Tensor], Tensor]:
        """A trace's values at `places`, of the token that so many follow, and its logits."""
        states: list[Tensor] = []

        def visit(layer: int, site: Site, value: Tensor) -> None:
            if editor:
                editor.apply(layer, site, value)
            if (layer, site) in places:
                states.append(value[np.arange(len(back)), -1 - back].to("cpu", torch.float32))

        stops = list(dict.fromkeys([*(editor.places if editor else []), *places]))
        return states, self.trace(prompts, stops, visit)

    def _edited(
        self, prompts: list[list[int]], plan: Plan
    ) -> Iterator[tuple[Ints, Tensor, Tensor]]:
        """The plan's passes by length: their rows, their final states and their logits."""
        passes = [prompts[prompt] for prompt in plan.prompt]
        for rows in equal_lengths(passes):
            editor = Editor(plan.select(rows), self.structure.device)
            own, last = [passes[row] for row in rows], self.structure.places()[-1:]
            (final,), logits = self._recorded(own, np.zeros_like(rows), last, editor)
            yield rows, final, logits


def _nnsight() -> Any:
    """Import nnsight. That gives every Python object a `save`, which breaks anyio.

    If the import is ours, only tensors keep that, for any traces of the user's own.
    """
    before = hasattr(object, "save")
    import nnsight

    if hasattr(object, "save") and not before:
        nnsight._c.unmount("save")
        Tensor.save = nnsight.save  # type: ignore[attr-defined]
    return nnsight
