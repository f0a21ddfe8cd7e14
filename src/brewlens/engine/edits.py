"""Where a model can be read or changed, and descriptions of changes. The engine makes them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, get_args

from numpy.typing import ArrayLike

from brewlens.core.errors import BrewlensError

#: A query head's output, what attention adds to the stream, an input of the MLP's last projection,
#: what the MLP adds, and the block's output.
Site = Literal["head", "attention", "neuron", "mlp", "block"]
#: In the order that a block reaches them.
SITES: tuple[Site, ...] = get_args(Site)
#: A layer has many heads and neurons, its units. Each kind is part of the site that it feeds.
FEEDS: dict[Site, Site] = {"head": "attention", "neuron": "mlp"}
#: A layer and a site of it. The embeddings count as the output of block -1.
Place = tuple[int, Site]

Mode = Literal["replace", "norm_match", "blend", "project_out", "add", "zero"]
MODES: tuple[Mode, ...] = get_args(Mode)
#: A token's index, negative from the end, or a piece of the prompt's text for its last token.
Position = int | str


class Every(Enum):
    """The type of `ALL`, which is no text, since a text names a piece of the prompt."""

    ALL = "ALL"

    def __repr__(self) -> str:
        return "ALL"


#: As an edit's position: every token.
ALL = Every.ALL


@dataclass(frozen=True, slots=True)
class Edit:
    """Change the value h of one site of block `layer`, at the token `position` or at `ALL`.

    With v the `vector`, each `mode` puts this in place of h:

    - `replace`: v.
    - `norm_match`: v, scaled to the norm of h.
    - `blend`: (1-alpha)·h + alpha·v, so a zero v only scales.
    - `project_out`: h less its component along v.
    - `add`: h + alpha·v.
    - `zero`: 0. It takes no vector.

    The sites "head" and "neuron" need the index of one, and the vector has that one's width.
    """

    layer: int
    mode: Mode
    vector: ArrayLike | None = None
    alpha: float = 1.0
    site: Site = "block"
    position: Position | Every = -1
    head: int | None = None
    neuron: int | None = None

    def __post_init__(self) -> None:
        require_known("mode", self.mode, MODES)
        require_known("site", self.site, SITES)
        if self.mode == "zero" and self.vector is not None:
            raise BrewlensError("Mode 'zero' takes no vector. Leave it out, or use 'replace'.")
        if self.mode != "zero" and self.vector is None:
            raise BrewlensError(f"Mode '{self.mode}' needs a vector. Give one, or use 'zero'.")
        for kind, index in (("head", self.head), ("neuron", self.neuron)):
            if (self.site == kind) == (index is None):
                raise BrewlensError(
                    f"An edit of a {kind} needs both site='{kind}' and {kind}=INDEX, and this "
                    f"has site='{self.site}' and {kind}={index!r}."
                )
        if self.alpha != 1 and self.mode not in ("blend", "add"):
            warnings.warn(
                f"alpha={self.alpha} has no effect in mode '{self.mode}'. Only 'blend' and 'add' "
                "use it.",
                stacklevel=3,
            )

    @property
    def unit(self) -> int:
        """The index of the head or neuron. Any other site is a single unit, 0."""
        return self.head or self.neuron or 0


#: The edits of one forward pass, at most one per layer, unit and token. A clean pass has none.
Arm = Sequence[Edit]


def require_known(name: str, value: object, known: Sequence[str]) -> None:
    if value not in known:
        raise BrewlensError(f"Unknown {name} {value!r}. Use one of {', '.join(known)}.")
