"""The passes that give each reply's next token, on the fast engine or in any architecture."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from inspect import signature
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers.cache_utils import Cache

from brewlens.core.arrays import Ints
from brewlens.core.sequences import shared_length
from brewlens.engine.anatomy.mixing import Mixing
from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.edits import Site
from brewlens.engine.generation.requests import Requests
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.attention import Layout, Packed, following, gather
from brewlens.engine.passes.fast import FastEngine
from brewlens.engine.passes.mlps import mlp_only_at
from brewlens.engine.passes.own_cache import resumable_cache, standard_cache
from brewlens.engine.passes.plan import Editor
from brewlens.engine.passes.staircase import run_decoder

#: A cache gains room for so many tokens at a time, since each gain copies it.
_ROOM = 32


class Decoder(Protocol):
    """Next-token logits for a batch of growing sequences, under their edits."""

    def advance(self, sequences: Sequence[list[int]]) -> tuple[Sequence[int], Tensor]:
        """One pass. It gives the rows that are now read to their end, and the logits of those."""

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order."""


def fast_engine(model: LoadedModel) -> FastEngine | None:
    """The model's fast engine, unless the model computes a text anew beyond some length."""
    engine = model.engine
    return engine if isinstance(engine, FastEngine) and not model.structure.switches else None


@contextmanager
def decoder_for(model: LoadedModel, requests: Requests) -> Iterator[Decoder]:
    if engine := fast_engine(model):
        with engine.prepared():
            yield FastDecoder(engine, requests)
    else:
        yield LockstepDecoder(model.structure, requests)


class LockstepDecoder:
    """A `Decoder` for any architecture, on transformers' own caches and without padding.

    The rows of a batch advance through the same positions together, and one whose prompt is not
    used up yet takes its next token from the prompt. So no mask or position needs correcting, and a
    recurrent state never meets a padding token. A model that has no standard cache reads its whole
    text for every token.
    """

    def __init__(self, structure: Structure, requests: Requests) -> None:
        self._structure, self._requests = structure, requests
        #: Under the argument name that this model and this version of transformers use.
        self._cache: dict[str, Cache] = {}
        #: How many tokens of each row have been read.
        self._read = 0

    def advance(self, sequences: Sequence[list[int]]) -> tuple[Sequence[int], Tensor]:
        if self._read:
            stop = self._read + 1
        else:
            stop = min(map(len, sequences))
            self._read_shared(stop - 1)
        ready = [row for row, sequence in enumerate(sequences) if len(sequence) == stop]
        output = self._forward([sequence[:stop] for sequence in sequences])
        self._cache = standard_cache(output)
        return ready, output.logits[ready, -1]

    def keep(self, rows: Sequence[int]) -> None:
        self._requests = self._requests.select(rows)
        self._reorder(rows)

    def _read_shared(self, most: int) -> None:
        """What all prompts begin with, before any edit, is computed once."""
        prompts = self._requests.prompts
        shared = min(most, shared_length(prompts), int(self._requests.unedited().min()))
        if shared and len(prompts) > 1:
            self._cache = resumable_cache(self._forward([prompts[0][:shared]]))
            self._reorder([0] * len(prompts))

    def _forward(self, sequences: list[list[int]]) -> Any:
        structure, stop = self._structure, len(sequences[0])
        if structure.regime(stop) != structure.regime(self._read):
            self._cache = {}  # Its keys were turned by other frequencies.
        start, self._read = self._read if self._cache else 0, stop
        ids = torch.tensor(sequences, device=structure.device)
        with ExitStack() as hooks:
            for plan in self._requests.between(start, stop):
                editor = Editor(plan, structure.device)
                hooks.enter_context(structure.hooked(editor.places, editor.apply))
            if self._cache and not resumable_cache(self._cache):
                return self._recurrent_step(ids[:, start:], start)
            return structure.forward(ids, start, True, **self._cache)

    def _recurrent_step(self, ids: Tensor, position: int) -> Any:
        """Recurrent models misread a mask of the whole text, and not all count their positions."""
        module, options = self._structure.module, dict[str, Any](self._cache)
        if "position_ids" in signature(self._structure.decoder.forward).parameters:
            options["position_ids"] = torch.full_like(ids, position)
        return module(input_ids=ids, use_cache=True, **options)

    def _reorder(self, rows: Sequence[int]) -> None:
        for cache in self._cache.values():
            cache.reorder_cache(torch.tensor(rows))


class FastDecoder:
    """A `Decoder` on the prepared engine: one pass for the prompts, then one for each token."""

    def __init__(self, engine: FastEngine, requests: Requests) -> None:
        self._engine, self._requests = engine, requests
        self._cache: _Growing | None = None
        self._editor: Editor | None = None

    def advance(self, sequences: Sequence[list[int]]) -> tuple[Sequence[int], Tensor]:
        device, rows = self._engine.structure.device, np.arange(len(sequences))
        if self._cache is None:
            packed = _Prompts(self._requests, device)
            ends = packed.grid[rows, packed.lengths - 1].cpu().numpy()
            editor = Editor(self._requests.within, device, ends)
            states = self._pass(packed, packed.tokens, packed.positions, editor, ends)
            self._cache = _Growing(packed)
        else:
            self._editor = self._editor or Editor(self._requests.onward, device, rows)
            tokens = torch.tensor([sequence[-1] for sequence in sequences], device=device)
            positions = self._cache.move_to([len(sequence) - 1 for sequence in sequences], device)
            states = self._pass(self._cache, tokens, positions, self._editor, rows)
        return range(len(sequences)), self._engine.unembed(states)

    def keep(self, rows: Sequence[int]) -> None:
        assert self._cache is not None
        self._requests, self._editor = self._requests.select(rows), None
        self._cache.keep(rows)

    def _pass(
        self, layout: Layout, tokens: Tensor, positions: Tensor, editor: Editor, ends: Ints
    ) -> Tensor:
        """The last block's output at the tokens `ends`."""
        structure, final = self._engine.structure, []

        def record(_: int, __: Site, value: Tensor) -> None:
            final.append(value[0, ends])

        with (
            following(layout),
            structure.hooked(editor.places, editor.apply),
            structure.hooked(structure.places()[-1:], record),
            mlp_only_at(structure.blocks[-1], np.unique(ends), len(tokens)),
        ):
            run_decoder(structure, tokens, positions)
        return final[0]


class _Prompts(Packed):
    """Rows share their beginnings up to their first edit. From there on each has its own nodes."""

    def __init__(self, requests: Requests, device: torch.device) -> None:
        self._unedited = requests.unedited()
        super().__init__(requests.prompts, device, keep=True)

    def number(
        self, row: int, tokens: Sequence[int], nodes: dict[tuple[int, int], int]
    ) -> list[int]:
        shared = super().number(row, tokens[: self._unedited[row]], nodes)
        node = -2 - row  # No other row comes from there.
        own = [node := nodes.setdefault((node, t), len(nodes)) for t in tokens[len(shared) :]]
        return shared + own


class _Growing:
    """A layout of one new token for each row, whose keys and values join the row's cache."""

    def __init__(self, prompts: Packed) -> None:
        assert prompts.cache is not None
        #: By layer, keys and values [rows, heads, positions, width].
        self._layers: dict[int, list[Tensor]] = {}
        while prompts.cache:
            layer, both = prompts.cache.popitem()
            self._layers[layer] = [_roomier(gather(x, prompts.grid.to(x.device))) for x in both]

    def move_to(self, positions: list[int], device: torch.device) -> Tensor:
        """Say where in its text each row's next token stands."""
        self._positions, self._reach = torch.tensor(positions, device=device), max(positions) + 1
        self._rows = torch.arange(len(positions), device=device)
        self._masks: dict[int | None, Tensor] = {}
        for both in self._layers.values():
            if both[0].shape[2] < self._reach:
                both[:] = map(_roomier, both)
        return self._positions

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, *, mixing: Mixing
    ) -> Tensor:
        rows, positions = self._rows.to(key.device), self._positions.to(key.device)
        keys, values = self._layers[layer]
        keys[rows, :, positions], values[rows, :, positions] = key, value
        if (window := mixing.window) not in self._masks:
            distance = positions[:, None] - torch.arange(self._reach, device=key.device)
            visible = (distance >= 0) & (distance < (window or self._reach))
            self._masks[window] = torch.where(visible, 0, -torch.inf).to(query.dtype)[:, None, None]
        # Query heads that share a key head become more rows, so keys are never repeated.
        queries = query.unflatten(1, (key.shape[1], -1))
        keys, values = keys[:, :, : self._reach], values[:, :, : self._reach]
        return mixing(queries, keys, values, self._masks[window].to(key.device)).flatten(1, 2)

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows. Only those that change their place are copied."""
        moved = [new for new, old in enumerate(rows) if new != old]
        for both in self._layers.values():
            for states in both if moved else ():
                states[moved] = states[[rows[new] for new in moved]]
            both[:] = (states[: len(rows)] for states in both)


def _roomier(states: Tensor) -> Tensor:
    rows, heads, length, width = states.shape
    roomier = states.new_zeros(rows, heads, length + _ROOM, width)
    roomier[:, :, :length] = states
    return roomier
