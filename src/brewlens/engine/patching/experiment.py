"""What to patch, and the passes that it takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.edits import SITES, Site, require_known
from brewlens.engine.patching.pairs import Pair

PatchSite = Site
Positions = Literal["last", "each", "all"]
Direction = Literal["restore", "corrupt"]
#: A layer, a query head of it, and "q", "k" or "v".
Receiver = tuple[int, int, str]


def require_layers(layers: object) -> None:
    """Refuse an argument `layers` that is neither None nor one or more whole numbers."""
    listed = isinstance(layers, Collection) and [isinstance(own, Integral) for own in layers]
    if layers is not None and not (listed and all(listed)):
        raise BrewlensError(f"layers is {layers!r:.60}. Give one or more, as in [3] or range(6).")


class Span(NamedTuple):
    """The tokens from `start` up to `stop` of the prompt that runs, which are patched together."""

    #: Its place among the pair's results: a token's position, a role's index, or else 0.
    row: int
    start: int
    stop: int
    #: The length of the prompt that runs.
    length: int
    #: How much later the donor's tokens stand in the other prompt.
    offset: int


@dataclass(frozen=True)
class Arms:
    """What each arm patches together. A site other than heads and neurons is a single unit."""

    #: [arms, the most units of one]: their layers and their indices there; -1 fills a row.
    layer: Ints
    unit: Ints
    #: How many units each layer has.
    counts: list[int]
    #: The shape of one token's results, and each arm's cell in them.
    shape: tuple[int, int]
    cells: tuple[Ints, Ints]

    def units_in(self, layer: int, arms: Ints) -> Bools:
        """[arms, units]: which of that layer's units these arms patch."""
        rows, columns = np.nonzero(self.layer[arms] == layer)
        chosen = np.zeros((len(arms), self.counts[layer]), bool)
        chosen[rows, self.unit[arms[rows], columns]] = True
        return chosen


@dataclass(frozen=True)
class Experiment:
    """The arguments of `brewlens.patch`. Each layer, head or neuron is an arm of its own."""

    site: Site = "head"
    positions: Positions = "last"
    direct: bool = False
    direction: Direction = "restore"
    receivers: Sequence[Receiver] = ()
    #: Other arms: each patches a set of (layer, head) together.
    sets: Sequence[Sequence[tuple[int, int]]] | None = None
    #: [L, heads, head width]: what the heads take, in place of their values on the other prompt.
    values: Floats | None = None
    #: The layers to sweep, if not all.
    layers: Sequence[int] | None = None
    #: In place of `positions`: each of these roles of the pairs in turn.
    roles: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_known("site", self.site, SITES)
        require_known("positions", self.positions, get_args(Positions))
        require_known("direction", self.direction, get_args(Direction))
        require_layers(self.layers)
        if self.layers is not None and self.sets is not None:
            raise BrewlensError("Sets name their own layers, so leave `layers` out.")
        if self.roles and self.positions != "last":
            raise BrewlensError(
                f"The roles say which tokens to patch, so leave out positions={self.positions!r}."
            )
        if self.direct not in (True, False):
            raise BrewlensError(f"direct is True or False, not {self.direct!r}.")
        for receiver in self.receivers:
            match receiver:
                case (Integral(), Integral(), "q" | "k" | "v"):
                    continue
            raise BrewlensError(
                f"{receiver!r} is not a receiver. Give a list of (layer, head, input), where the "
                "input is 'q', 'k' or 'v', such as [(9, 6, 'q')]."
            )
        if self.sets is not None and (self.site != "head" or self.frozen):
            raise BrewlensError("Sets go with site 'head', and not with direct or receivers.")
        if self.values is not None and (self.site, self.positions) != ("head", "last"):
            raise BrewlensError("Given values go with site 'head' and positions 'last'.")

    @property
    def frozen(self) -> bool:
        """Whether the site's change goes past the later attention and MLPs."""
        return bool(self.direct or self.receivers)

    def arms(self, structure: Structure) -> Arms:
        """The arms in this model. Layers without the site have none, unless `layers` names one."""
        named = [head for heads in self.sets or [] for head in heads]
        for layer, head, *_ in [*self.receivers, *named]:
            structure.require(layer, "head", head)
        swept = structure.layers_with(self.site) if self.layers is None else self.layers
        for layer in swept:
            structure.require(layer, self.site)
        counts = [structure.shape(layer, self.site)[0] for layer in range(len(structure.blocks))]
        if self.sets is None:
            units = [(layer, unit) for layer in sorted(set(swept)) for unit in range(counts[layer])]
            layers, indices = np.array(units).T
            shape = len(counts), max(counts)
            return Arms(layers[:, None], indices[:, None], counts, shape, (layers, indices))
        table = np.full((len(self.sets), max([1, *map(len, self.sets)]), 2), -1)
        for row, heads in zip(table, self.sets, strict=True):
            row[: len(heads)] = np.reshape(heads, (-1, 2))
        rows = np.arange(len(table))
        return Arms(table[..., 0], table[..., 1], counts, (len(rows), 1), (rows, 0 * rows))

    def rows_of(self, pair: Pair) -> int:
        """How many results the pair has for one site."""
        return len(pair.prompt) if self.positions == "each" else len(self.roles) or 1

    def spans(self, pair: Pair) -> list[Span]:
        """The patches of one site, less those that cannot change anything."""
        runs = int(self.direction == "restore")
        lengths = len(pair.prompt), len(pair.counterfactual)
        length, shared = lengths[runs], pair.first_difference
        # A direct effect comes from the last token alone.
        first = length - 1 if self.direct and not self.receivers else 0
        if self.roles:
            tokens = ((pair.roles[role][runs], pair.roles[role][1 - runs]) for role in self.roles)
            return [
                Span(row, own, own + 1, length, donor - own)
                for row, (own, donor) in enumerate(tokens)
                if own >= first and (own != donor or own >= shared)
            ]
        if self.positions == "last":
            return [Span(0, length - 1, length, length, lengths[1 - runs] - length)]
        starts = range(max(first, shared), length)
        if self.positions == "each":
            return [Span(start, start, start + 1, length, 0) for start in starts]
        return [Span(0, start, length, length, 0) for start in starts[:1]]

    def donated(self, layer: int, donor: Tensor) -> Tensor:
        """What a site takes: the `donor`'s values [tokens, width], or one row of `values`."""
        if self.values is None:
            return donor
        heads = self.values[layer]
        return torch.tensor(heads[:, : donor.shape[1] // len(heads)]).to(donor).reshape(1, -1)


@dataclass(frozen=True)
class Passes:
    """Patched passes over a batch, in which pair i has the prompts 2i and 2i + 1."""

    #: The prompt that runs. The other one of its pair is the donor.
    prompt: Ints
    arm: Ints
    #: The first layer that the arm patches.
    layer: Ints
    #: As in `Span`.
    row: Ints
    start: Ints
    stop: Ints
    offset: Ints

    @classmethod
    def that_matter(cls, pairs: Sequence[Pair], experiment: Experiment, arms: Arms) -> "Passes":
        """The passes by layer, less those that cannot change the last token's logits."""
        spans = np.array(
            [(i, *span) for i, pair in enumerate(pairs) for span in experiment.spans(pair)],
            np.int64,
        ).reshape(-1, 1 + len(Span._fields))
        n_layers = len(arms.counts)
        layers = np.where(arms.layer < 0, n_layers, arms.layer).min(axis=1)
        reach = max((layer for layer, _, _ in experiment.receivers), default=n_layers)
        used = np.flatnonzero(layers < reach)
        arm = used[np.argsort(layers[used], kind="stable")].repeat(len(spans))
        pair, row, start, stop, length, offset = np.tile(spans, (len(used), 1)).T
        prompt = 2 * pair + (experiment.direction == "restore")
        passes = cls(prompt, arm, layers[arm], row, start, stop, offset)
        # No attention follows the last layer, to carry a change from an earlier token.
        return passes[(stop == length) | (passes.layer < n_layers - 1)]

    def __len__(self) -> int:
        return len(self.arm)

    def __getitem__(self, rows: Any) -> "Passes":
        return Passes(*(getattr(self, field.name)[rows] for field in fields(self)))
