"""Edited passes go through the model's own blocks together, each from its own layer and token.

An edit leaves every state below its layer and before its token as it was. So a prompt is computed
once, and CSD, edits and patches all resume from what that pass kept.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Ints
from brewlens.engine.anatomy.mixing import Mixing
from brewlens.engine.anatomy.structure import Structure, Visit
from brewlens.engine.anatomy.watching import forwards_replaced, stream
from brewlens.engine.edits import Place
from brewlens.engine.passes.attention import Layout, Packed, following, gather
from brewlens.engine.passes.mlps import mlp_only_at

#: Passes share one copy of their prompt's keys and values in tiles of at least this many tokens.
_TILE = 16


@dataclass(frozen=True)
class Prefix:
    """What is kept of the unedited pass over some prompts, for their last so many tokens."""

    #: It holds the keys and values of all tokens.
    layout: Packed
    lengths: Ints
    #: [prompts, tokens]: where in `values` each kept token is.
    index: Ints
    #: [kept tokens, width] of the embeddings, each block's output and any other sites asked for.
    values: dict[Place, Tensor]

    def last(self, place: Place, prompts: Ints) -> Tensor:
        """A site's value at the last token of these prompts."""
        return self.values[place][self.index[prompts, self.lengths[prompts] - 1]]


class Staircase:
    """Pass i has a row for each token of `prompt[i]` from `start[i]` on, and joins at a block.

    That block is `entry[i]`, and they ascend. Make a staircase while the engine is prepared, before
    any hooks are set.
    """

    def __init__(
        self, structure: Structure, prefix: Prefix, prompt: Ints, start: Ints, entry: Ints
    ) -> None:
        self._prefix, self._entry, self._blocks = prefix, entry, structure.blocks
        self.layout = Suffixes(prefix.layout, prompt, start)
        #: For each row: its pass, its position in the prompt, and its index in the prefix's values.
        self.owner, self.positions = self.layout.owner, self.layout.positions
        self.unedited = prefix.index[prompt[self.owner], self.positions]
        #: The row of each pass's last token.
        self.last = self.layout.bounds[1:] - 1
        tokens = prefix.layout.tokens[prefix.layout.grid[prompt[self.owner], self.positions]]
        self._arguments = _block_arguments(structure, tokens, self.positions)

    def active(self, layer: int) -> int:
        """How many rows have joined by that block."""
        return int(self.layout.bounds[self._entry.searchsorted(layer, side="right")])

    def climb(
        self,
        joining: Ints | None = None,
        step: Callable[[int, Tensor], Tensor] | None = None,
        after: Visit | None = None,
    ) -> Tensor:
        """The last block's output [passes, d] at each pass's last token.

        Rows join with their unedited states, or with those that `joining` names in the prefix.
        `step` stands in for `block`. `after` sees each block's output, with the rows that join.
        """
        joining = self.unedited if joining is None else joining
        states = self._prefix.values[-1, "block"][:0]
        for layer in range(self._entry[0], len(self._blocks) + 1):
            if len(rows := joining[len(states) : self.active(layer)]):
                new = self._prefix.values[layer - 1, "block"][rows]
                states = torch.cat([states.to(new.device), new])
            if after:
                after(layer - 1, "block", states[None])
            if layer < len(self._blocks):
                states = (step or self.block)(layer, states)
        return states[self.last]

    def block(self, layer: int, states: Tensor, layout: Layout | None = None) -> Tensor:
        """One block on the first so many rows, [rows, d]."""
        block, (args, options) = self._blocks[layer], self._arguments[layer]
        first = partial(_first_rows, len(states), len(self.owner))
        with following(layout or self.layout), ExitStack() as hooks:
            if layer == len(self._blocks) - 1:
                last = self.last[self.last < len(states)]
                hooks.enter_context(mlp_only_at(block, last, len(states)))
            named = {name: first(value) for name, value in options.items()}
            return stream(block(states[None], *first(args), **named))[0]


class Suffixes:
    """A layout in which pass i is the tokens of `prompt[i]` from `start[i]` on, after cached ones.

    The rows are those tokens, pass after pass. A block may see just the first so many passes.
    Attention works on tiles: each is one prompt's cached keys, and a fixed number of slots, each of
    which takes one row of that prompt's passes.
    """

    def __init__(self, prefix: Packed, prompt: Ints, start: Ints) -> None:
        assert prefix.cache is not None
        self._cache, device = prefix.cache, prefix.grid.device
        lengths = prefix.lengths[prompt] - start
        #: Pass i has the rows from `bounds[i]` up to `bounds[i + 1]`.
        self.bounds = np.concatenate([[0], lengths.cumsum()])
        #: Each row's pass, and its position in the prompt.
        self.owner = np.arange(len(prompt)).repeat(lengths)
        step = np.arange(len(self.owner)) - self.bounds[self.owner]
        self.positions = start[self.owner] + step

        size = int(lengths.max() * -(-_TILE // lengths.max()))
        tiles, slots, openers = _tiling(prompt, lengths, size)
        tile, slot = tiles[self.owner], slots[self.owner] + step
        occupants = np.zeros((len(openers), size), np.int64)
        occupants[tile, slot] = np.arange(len(tile))
        owner = np.full(occupants.shape, -1)
        owner[tile, slot] = self.owner
        self._first_rows = self.bounds[openers]
        self._grid = prefix.grid[prompt[openers], : start.max()]
        self._tile, self._slot, self._occupants = (
            torch.from_numpy(array).to(device) for array in (tile, slot, occupants)
        )
        #: [tiles, size, 1]: each slot's pass, its position, and where its pass starts.
        self._slots = [
            torch.from_numpy(array).to(device)[..., None]
            for array in (owner, self.positions[occupants], start[owner])
        ]
        self._masks: dict[int | None, Tensor] = {}

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, *, mixing: Mixing
    ) -> Tensor:
        (rows, heads, width), device = query.shape, query.device
        tiles, key_heads = int(self._first_rows.searchsorted(rows)), key.shape[1]
        if (window := mixing.window) not in self._masks:
            visible = self._visible(window).repeat(1, heads // key_heads, 1)[:, None]
            self._masks[window] = torch.where(visible, 0, -torch.inf).to(query.dtype)
        # Slots that are empty, or whose pass has not joined, repeat some other row. Nothing reads
        # their result or attends to them.
        occupants = self._occupants[:tiles].to(device).clamp(max=rows - 1)
        grid = self._grid[:tiles].to(device)
        keys, values = (
            torch.cat([gather(cached, grid), gather(own, occupants)], dim=2)
            for cached, own in zip(self._cache[layer], (key, value), strict=True)
        )
        # Query heads that share a key head become more rows, so keys are never repeated.
        queries = gather(query, occupants).reshape(tiles, key_heads, -1, width)
        mixed = mixing(queries, keys, values, self._masks[window][:tiles].to(device))
        mixed = mixed.unflatten(2, (heads // key_heads, -1))
        tile, slot = self._tile[:rows].to(device), self._slot[:rows].to(device)
        return mixed[tile, :, :, slot].flatten(1, 2)

    def _visible(self, window: int | None) -> Tensor:
        """[tiles, size, cached + size]: the cached tokens and the slots that each slot sees."""
        owner, position, start = self._slots
        cached = torch.arange(self._grid.shape[1], device=owner.device)
        earlier, own = cached < start, (owner == owner.mT) & (position.mT <= position)
        if window is not None:
            earlier &= cached > position - window
            own &= position.mT > position - window
        return torch.cat([earlier, own], dim=2)


def _tiling(prompt: Ints, lengths: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """Each pass's tile and first slot, and the pass that opens each tile.

    Tiles are numbered as they are opened, so the first passes lie in the first tiles.
    """
    filling: dict[int, tuple[int, int]] = {}
    places: list[tuple[int, int]] = []
    openers: list[int] = []
    for index, (own, length) in enumerate(zip(prompt.tolist(), lengths.tolist(), strict=True)):
        tile, slot = filling.get(own, (-1, size))
        if slot + length > size:
            tile, slot = len(openers), 0
            openers.append(index)
        places.append((tile, slot))
        filling[own] = tile, slot + length
    tiles, slots = np.array(places).T
    return tiles, slots, np.array(openers)


def run_decoder(structure: Structure, tokens: Tensor, positions: Tensor) -> None:
    """The decoder over one long row of tokens. Hooks see what it computes."""
    structure.decoder(
        input_ids=tokens[None],
        # Without it, transformers would look for packed sequences in the positions.
        attention_mask=torch.ones_like(tokens)[None],
        position_ids=positions[None].to(tokens.device),
        use_cache=False,
    )


def _block_arguments(
    structure: Structure, tokens: Tensor, positions: Ints
) -> dict[int, tuple[Any, dict[str, Any]]]:
    """What the decoder passes to each block beside the states, such as the rotary angles.

    That differs by architecture, and in some by layer, so it runs once with its blocks off.
    """
    given = {}

    def keep(layer: int, states: Tensor, *args: Any, **options: Any) -> Tensor:
        given[layer] = args, options
        return states

    with forwards_replaced({block: partial(keep, i) for i, block in enumerate(structure.blocks)}):
        run_decoder(structure, tokens, torch.from_numpy(positions))
    return given


def _first_rows(rows: int, total: int, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_first_rows(rows, total, part) for part in value)
    if isinstance(value, Tensor):
        for axis in range(1, value.ndim):
            # A batch of one, then tokens.
            if value.shape[axis - 1 : axis + 1] == (1, total):
                return value.narrow(axis, 0, rows)
    return value
