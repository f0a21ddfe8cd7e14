"""The fast engine: compute each prompt once, then resume its end from any layer."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from brewlens.core.arrays import Ints
from brewlens.engine.anatomy.mixing import NotCovered
from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.edits import Place, Site
from brewlens.engine.passes.attention import Packed, following, laid_out
from brewlens.engine.passes.mlps import mlp_only_at, mlps_in_place
from brewlens.engine.passes.plan import Editor, Plan
from brewlens.engine.passes.products import fast_products, product
from brewlens.engine.passes.readout import Readout, reduce_vocabulary
from brewlens.engine.passes.staircase import Prefix, Staircase, run_decoder
from brewlens.engine.passes.trees import Branched, Tree

#: Logits that show a scale, a cap, and whether those two explain what lies between.
_TINY, _HUGE, _BETWEEN = 2.0**-14, 2.0**40, (-60.0, -3.0, 0.5, 20.0)
#: Logits held at once: what a CPU's cache holds, or enough to fill a GPU.
_CPU_LOGITS, _GPU_LOGITS = 2**20, 2**27


class FastEngine:
    name = "fast"

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.head = Head(structure)

    def capture(self, prompts: list[list[int]], answer_ids: list[int]) -> tuple[Tensor, Readout]:
        states = self.states_at(prompts, np.zeros(len(prompts), np.int64), self.structure.places())
        return torch.stack(states, dim=1), self.read(states[-1], answer_ids)

    def states_at(
        self, prompts: list[list[int]], back: Ints, places: Sequence[Place]
    ) -> list[Tensor]:
        layout = Packed(prompts, self.structure.device, keep=False)
        nodes = layout.grid[np.arange(len(prompts)), layout.lengths - 1 - back]
        values = self._values(layout, nodes, places)
        return [values[place].to(self.structure.device) for place in places]

    def branch(self, trees: Sequence[Tree]) -> Tensor:
        layout = Branched(trees, self.structure.device)
        nodes, order = layout.ends.unique(return_inverse=True)
        values = self._values(layout, nodes, self.structure.places()).values()
        return torch.stack([own.to(self.structure.device) for own in values], dim=1)[order]

    def prefill(
        self, prompts: list[list[int]], reach: int = 0, sites: Collection[Site] = ()
    ) -> Prefix:
        layout = Packed(prompts, self.structure.device, keep=True)
        grid = layout.grid.cpu().numpy()
        back = layout.lengths[:, None] - 1 - np.arange(grid.shape[1])
        nodes = np.unique(grid[(back >= 0) & (back <= reach)])
        places = [(-1, "block"), *self.structure.places("block", *sites)]
        values = self._values(layout, torch.from_numpy(nodes), places)
        return Prefix(layout, layout.lengths, nodes.searchsorted(grid), values)

    def resume(self, prefix: Prefix, plan: Plan, answer_ids: list[int]) -> Readout:
        return self.read(self.final_states(prefix, plan), answer_ids)

    def final_states(self, prefix: Prefix, plan: Plan) -> Tensor:
        structure, entry = self.structure, plan.entries(len(self.structure.blocks))
        order = np.argsort(entry, kind="stable")
        plan = plan.select(order)
        start = prefix.lengths[plan.prompt] - 1 - plan.reach()
        with self.prepared():
            stairs = Staircase(structure, prefix, plan.prompt, start, entry[order])
            editor = Editor(plan, structure.device, stairs.last)
            inside = [(layer, site) for layer, site in editor.places if site != "block"]
            with structure.hooked(inside, editor.apply):
                return stairs.climb(after=editor.apply)[np.argsort(order)]

    def unembed(self, states: Tensor) -> Tensor:
        return self.head(self.head.normed(states), slice(None))

    def read(self, states: Tensor, answer_ids: list[int]) -> Readout:
        normed = self.head.normed(states)
        step = max(256, (_GPU_LOGITS if normed.is_cuda else _CPU_LOGITS) // len(normed))
        starts = range(0, len(self.head.linear.weight), step)
        pieces = (self.head(normed, slice(start, start + step)) for start in starts)
        return reduce_vocabulary(pieces, answer_ids)

    def lens(self, states: Tensor, answer_ids: Sequence[int]) -> Tensor:
        return self.head(self.head.normed(states), list(answer_ids))

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """While this is active, the blocks are as this engine runs them."""
        config, blocks = self.structure.decoder.config, self.structure.blocks
        with laid_out(config), mlps_in_place(blocks, config), fast_products(blocks):
            yield

    def _values(
        self, layout: Packed, nodes: Tensor, places: Sequence[Place]
    ) -> dict[Place, Tensor]:
        """One pass over whole prompts, and [nodes, width] of each place, on its block's device."""
        structure, values = self.structure, {}

        def record(layer: int, site: Site, value: Tensor) -> None:
            values[layer, site] = value[0, nodes.to(value.device)]

        with (
            self.prepared(),
            following(layout),
            structure.hooked(places, record),
            mlp_only_at(structure.blocks[-1], nodes, len(layout.tokens)),
        ):
            run_decoder(structure, layout.tokens, layout.positions)
        return values


class Head:
    """The model's read-out for any part of the vocabulary: norm, linear layer, scale and cap."""

    def __init__(self, structure: Structure) -> None:
        self._norm, self.linear = structure.tail[0], structure.module.get_output_embeddings()
        if type(self.linear) is not nn.Linear or structure.tail[1:] != [self.linear]:
            raise NotCovered("its head is not a norm and a plain linear layer, without an adapter")
        given = torch.tensor([_TINY, _HUGE, *_BETWEEN])
        found = self._through_the_model(structure, given)
        self._scale = float(found[0]) / _TINY
        self._cap = float(found[1]) if found[1] < self._scale * _HUGE / 2 else None
        if not torch.allclose(self._finished(given), found, rtol=1e-5):
            raise NotCovered("it does more to its logits than to scale and cap them")

    def normed(self, states: Tensor) -> Tensor:
        device = next(self._norm.parameters(), states).device
        return self._norm(states.to(device).float()).to(self.linear.weight.device)

    def __call__(self, normed: Tensor, tokens: slice | Sequence[int]) -> Tensor:
        weight, bias = self.linear.weight, self.linear.bias
        return self._finished(
            product(normed, weight[tokens], bias if bias is None else bias[tokens])
        )

    def _finished(self, logits: Tensor) -> Tensor:
        if self._cap is not None:
            return (logits * (self._scale / self._cap)).tanh() * self._cap
        return logits if self._scale == 1 else logits * self._scale

    def _through_the_model(self, structure: Structure, given: Tensor) -> Tensor:
        """Configs name a scale and a cap in many ways, so they are measured."""

        def overwrite(_: nn.Module, __: Any, logits: Tensor) -> None:
            logits[..., : len(given)] = given.to(logits)

        token = torch.zeros(1, 1, dtype=torch.int64, device=structure.device)
        with self.linear.register_forward_hook(overwrite):
            output = structure.module(input_ids=token, attention_mask=token + 1, use_cache=False)
        return output.logits[0, 0, : len(given)].float().cpu()
