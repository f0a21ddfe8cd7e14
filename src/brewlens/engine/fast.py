"""The fast engine: compute each prompt once, then resume its last token from any layer."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.engine.attention import Packed, Resumed, laid_out
from brewlens.engine.edits import Site
from brewlens.engine.lean import lean_mlps, mlp_only_at
from brewlens.engine.plan import SITES, Editor, Plan
from brewlens.engine.products import fast_products, product
from brewlens.engine.readout import Readout, reduce_vocabulary
from brewlens.engine.structure import Structure, stream

#: Model types whose tokens meet only in plain softmax attention, and whose head is norm + linear.
ARCHITECTURES = ("gpt2", "llama", "mistral", "qwen2", "qwen3")

#: Logits held at once: what a CPU's cache holds, or enough to fill a GPU.
_CPU_LOGITS, _GPU_LOGITS = 2**20, 2**27


@dataclass(frozen=True)
class Prefix:
    layout: Packed
    #: [prompts, 1 + L, d]: the last token's embedding, then each block's output.
    states: Tensor


class FastEngine:
    name = "fast"

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.decoder = structure.decoder
        self.head = structure.module.get_output_embeddings()
        self.norm = structure.tail[0]

    def capture(self, prompts: list[list[int]], answer_ids: list[int]) -> tuple[Tensor, Readout]:
        hidden = self.prefill(prompts, keep=False).states[:, 1:]
        return hidden, self._read(hidden[:, -1], answer_ids)

    def prefill(self, prompts: list[list[int]], keep: bool = True) -> Prefix:
        device, blocks = self.structure.device, self.structure.blocks
        layout = Packed(prompts, device, keep)
        states: list[Tensor] = []

        def record(hidden: Tensor) -> None:
            states.append(hidden[0, layout.last.to(hidden.device)].to(device))

        # Nothing reads the last block's output at other positions, so its MLP skips them.
        with self.prepared() as hooks, mlp_only_at(blocks[-1], layout.last, len(layout.tokens)):
            for hook in (
                blocks[0].register_forward_pre_hook(lambda _, args: record(args[0])),
                *(b.register_forward_hook(lambda _, __, out: record(stream(out))) for b in blocks),
            ):
                hooks.enter_context(hook)
            self.decoder(
                input_ids=layout.tokens[None],
                position_ids=layout.positions[None],
                use_cache=False,
                layout=layout,
            )
        return Prefix(layout, torch.stack(states, dim=1))

    def resume(self, prefix: Prefix, plan: Plan, answer_ids: list[int]) -> Readout:
        """The staircase: block j runs on just the passes that were edited before its output."""
        device, blocks = self.structure.device, self.structure.blocks
        # A pass first edited inside block j joins at its input; one edited after it, at j + 1.
        entry = (plan.first_places(len(blocks)) + 1) // len(SITES)
        order = np.argsort(entry, kind="stable")
        plan, entry = plan.select(order), entry[order]
        editor, layout = Editor(plan, device), Resumed(prefix.layout, plan.prompt)
        prompt = torch.from_numpy(plan.prompt).to(device)
        states = prefix.states[prompt, torch.from_numpy(entry).to(device)]
        positions = (prefix.layout.lengths[prompt] - 1)[None]
        rotary = getattr(self.decoder, "rotary_emb", None)
        angles = rotary(states, positions) if rotary else None

        def edit(layer: int, site: Site, _: Any, __: Any, output: Any) -> None:
            editor.apply(stream(output)[0], layer, site)

        with self.prepared() as hooks:
            for layer, site in editor.sites():
                if site != "block":
                    part = self.structure.site(layer, site)
                    hooks.enter_context(part.register_forward_hook(partial(edit, layer, site)))
            for layer, block in enumerate(blocks):
                if active := int(entry.searchsorted(layer, side="right")):
                    extra = {}
                    if angles:
                        extra["position_embeddings"] = tuple(part[:, :active] for part in angles)
                    output = block(states[None, :active], layout=layout, **extra)
                    states[:active] = stream(output)[0]
                editor.apply(states, layer, "block")
        return self._read(states, answer_ids)[np.argsort(order)]

    def lens(self, states: Tensor, answer_ids: Sequence[int]) -> Tensor:
        return self._logits(self._normed(states), list(answer_ids))

    @contextmanager
    def prepared(self) -> Iterator[ExitStack]:
        """The blocks as this engine runs them, and a place for hooks that end with that."""
        config, blocks = self.decoder.config, self.structure.blocks
        with (
            laid_out(config),
            lean_mlps(blocks, config),
            fast_products(blocks),
            ExitStack() as hooks,
        ):
            yield hooks

    def _read(self, states: Tensor, answer_ids: list[int]) -> Readout:
        normed = self._normed(states)
        step = max(256, (_GPU_LOGITS if normed.is_cuda else _CPU_LOGITS) // len(normed))
        starts = range(0, len(self.head.weight), step)
        pieces = (self._logits(normed, slice(start, start + step)) for start in starts)
        return reduce_vocabulary(pieces, answer_ids)

    def _normed(self, states: Tensor) -> Tensor:
        return self.norm(states.to(self.norm.get_parameter("weight").device).float())

    def _logits(self, normed: Tensor, tokens: slice | list[int]) -> Tensor:
        # The heads of all ARCHITECTURES have no bias.
        return product(normed.to(self.head.weight.device), self.head.weight[tokens])
