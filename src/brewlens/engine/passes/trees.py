"""A prompt with several continuations, and the fast engine's layout for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from brewlens.engine.passes.attention import Packed

#: Tokens after a prompt.
Tail = tuple[int, ...]


@dataclass(frozen=True)
class Tree:
    """A prompt's tokens, and the tails that continue it."""

    prompt: list[int]
    #: Each tail is read at its last token, and the empty one at the prompt's.
    tails: Sequence[Tail]

    def twigs(self) -> list[Tail]:
        """A twig is a non-empty beginning of a tail. Each comes after the one that it extends."""
        found: dict[Tail, None] = {(): None}
        for tail in self.tails:
            known = next(n for n in range(len(tail), -1, -1) if tail[:n] in found)
            found |= dict.fromkeys(tail[: n + 1] for n in range(known, len(tail)))
        return list(found)[1:]


class Branched(Packed):
    """A layout with a row for each tree: its prompt, then the last token of each of its twigs.

    Such a token sees only the prompt and its own twig.
    """

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        twigs = [tree.twigs() for tree in trees]
        size = max(len(tree.prompt) + len(own) for tree, own in zip(trees, twigs, strict=True))
        #: For each seat, the one before it in its text.
        self._before = np.tile(np.arange(size) - 1, (len(trees), 1))
        depth, visible = self._before + 1, np.tile(np.tri(size, dtype=bool), (len(trees), 1, 1))
        rows, ends = [], []
        for row, (tree, own) in enumerate(zip(trees, twigs, strict=True)):
            seats = {twig: seat for seat, twig in enumerate([(), *own], len(tree.prompt) - 1)}
            for twig in own:
                seat, before = seats[twig], seats[twig[:-1]]
                self._before[row, seat], depth[row, seat] = before, depth[row, before] + 1
                visible[row, seat, :seat] = visible[row, before, :seat]
            rows.append([*tree.prompt, *(twig[-1] for twig in own)])
            ends += [(row, seats[tail]) for tail in tree.tails]
        super().__init__(rows, device, keep=False)
        self._depth = torch.from_numpy(depth).to(device)
        self._visible = torch.from_numpy(visible).to(device)[:, None] if any(twigs) else None
        self.positions = self._depth[self.rows, self.seats]
        #: The node at the end of each tail.
        self.ends = self.grid[tuple(torch.tensor(ends, device=device).T)]

    def number(
        self, row: int, tokens: Sequence[int], nodes: dict[tuple[int, int], int]
    ) -> list[int]:
        found: list[int] = []
        for token, before in zip(tokens, self._before[row].tolist(), strict=False):
            found.append(nodes.setdefault((found[before] if found else -1, token), len(nodes)))
        return found

    def mask(self, window: int | None, device: torch.device) -> Tensor | None:
        if self._visible is None:
            return super().mask(window, device)
        if window is None or window >= self.grid.shape[1]:
            return self._visible.to(device)
        depth = self._depth[:, None, :, None]
        return (self._visible & (depth.mT > depth - window)).to(device)
