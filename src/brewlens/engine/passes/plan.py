"""Many passes and their edits as arrays, which is how the engines take them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.edits import MODES, SITES, Arm, Edit, Every, Mode, Place, Position, Site

#: An edit's pass, the `_number` of its layer and site, its head or neuron, how many tokens follow
#: its own, its index in `MODES`, and the index of its alpha and its vector.
_EDIT = np.dtype([(name, np.int64) for name in ("owner", "place", "unit", "back", "mode", "given")])


def _number(layer: Any, site: Site) -> Any:
    """Numbers the sites of all layers in the order of a forward pass."""
    return layer * len(SITES) + SITES.index(site)


@dataclass(frozen=True)
class Plan:
    #: For each pass, the index of its prompt.
    prompt: Ints
    #: A record, `_EDIT`, for each edit of one token.
    edits: NDArray[np.void]
    #: The alpha and the vector of each edit as it was given, which may cover many tokens.
    alphas: Floats
    vectors: Floats | list[Floats]

    @classmethod
    def of_arms(
        cls,
        arms: Sequence[Sequence[Arm]],
        structure: Structure,
        lengths: Sequence[int],
        locate: Callable[[int, Position], int],
    ) -> "Plan":
        """The plan in which `arms[i]` are the passes of prompt i, which has `lengths[i]` tokens.

        `locate` says how many of a prompt's tokens follow a position.
        """
        passes = [(prompt, arm) for prompt, group in enumerate(arms) for arm in group]
        rows, alphas, vectors = [], [], list[Floats]()
        for owner, (prompt, arm) in enumerate(passes):
            for edit in arm:
                structure.require(edit.layer, edit.site, edit.unit)
                at, mode = _number(edit.layer, edit.site), MODES.index(edit.mode)
                if isinstance(edit.position, Every):
                    backs: Sequence[int] = range(lengths[prompt])
                else:
                    backs = [locate(prompt, edit.position)]
                rows += [(owner, at, edit.unit, back, mode, len(vectors)) for back in backs]
                alphas.append(edit.alpha)
                vectors.append(_vector(edit, structure.shape(edit.layer, edit.site)[1]))
        if len({row[:4] for row in rows}) < len(rows):
            raise BrewlensError(
                "An arm edits one layer and site twice at the same token. Merge the two edits."
            )
        prompts = np.array([prompt for prompt, _ in passes], np.int64)
        return cls(prompts, np.array(rows, _EDIT), np.array(alphas, np.float32), vectors)

    @classmethod
    def of_patches(cls, prompt: Ints, layer: Ints, states: Floats) -> "Plan":
        """Pass i puts `states[i]` after block `layer[i]`. Any further passes are clean."""
        edits = np.zeros(len(states), _EDIT)
        edits["owner"] = edits["given"] = np.arange(len(states))
        edits["place"], edits["mode"] = _number(layer, "block"), MODES.index("replace")
        return cls(prompt, edits, np.ones(len(states), np.float32), states)

    def select(self, passes: Ints, prompt: Ints | None = None) -> "Plan":
        """Those passes, in that order, optionally with their prompts renumbered."""
        renumbered = np.full(len(self.prompt), -1)
        renumbered[passes] = np.arange(len(passes))
        edits = self.edits[renumbered[self.edits["owner"]] >= 0]
        edits["owner"] = renumbered[edits["owner"]]
        prompt = self.prompt[passes] if prompt is None else prompt
        return Plan(prompt, edits, self.alphas, self.vectors)

    def entries(self, n_layers: int) -> Ints:
        """The first block that each pass has to run: that of its first edit, or else the next.

        A pass without edits runs none.
        """
        first = np.full(len(self.prompt), _number(n_layers - 1, "block"))
        np.minimum.at(first, self.edits["owner"], self.edits["place"])
        return (first + 1) // len(SITES)

    def reach(self) -> Ints:
        """How many tokens follow each pass's first edited one."""
        reach = np.zeros_like(self.prompt)
        np.maximum.at(reach, self.edits["owner"], self.edits["back"])
        return reach


class Editor:
    """A plan's edits on a device, grouped so that each group takes a few tensor operations.

    `apply` is a `Visit`, so `structure.hooked(editor.places, editor.apply)` makes the edits in any
    pass of the module whose batch has a sequence for each of the plan's passes. If instead the
    passes follow each other in one sequence, `ends` gives the last token of each.
    """

    def __init__(self, plan: Plan, device: torch.device, ends: Ints | None = None) -> None:
        self._groups: dict[Place, list[tuple[Mode, list[Tensor]]]] = {}
        keys = plan.edits["place"] * len(MODES) + plan.edits["mode"]
        for key in np.unique(keys).tolist():
            own, (place, mode) = plan.edits[keys == key], divmod(key, len(MODES))
            owner, given = own["owner"], own["given"]
            sequence, end = (owner, -1) if ends is None else (0 * owner, ends[owner])
            if isinstance(plan.vectors, list):
                vectors = np.stack([plan.vectors[row] for row in given])
            else:
                vectors = plan.vectors[given]
            at = np.stack([sequence, end - own["back"], own["unit"]])
            columns = [torch.from_numpy(c).to(device) for c in (at, vectors, plan.alphas[given])]
            layer, site = divmod(place, len(SITES))
            self._groups.setdefault((layer, SITES[site]), []).append((MODES[mode], columns))
        #: The places that have edits, in the order of a forward pass.
        self.places = list(self._groups)

    def apply(self, layer: int, site: Site, value: Tensor) -> None:
        """Edit a site's value, [batch, tokens, width], in place."""
        for mode, columns in self._groups.get((layer, site), []):
            index, vectors, alphas = (column.to(value.device) for column in columns)
            units, at = value.unflatten(2, (-1, vectors.shape[1])), index.unbind()
            units[at] = _edited(units[at].float(), mode, vectors, alphas[:, None]).to(value.dtype)


def require_nested(arms: Any) -> None:
    """Refuse anything but a list of arms for each prompt, where an arm is a list of edits."""

    def nested(item: Any, depth: int) -> bool:
        if not depth:
            return isinstance(item, Edit)
        listed = isinstance(item, Collection) and not isinstance(item, str)
        return listed and all(nested(part, depth - 1) for part in item)

    if not nested(arms, 3):
        raise BrewlensError(
            "`arms` takes lists three deep: for each prompt its arms, and for each arm its edits. "
            "One edit of one prompt is [[[edit]]], and [[[], [edit]]] adds the unedited pass."
        )


def floats(array: ArrayLike) -> Floats:
    """A user's array, or a tensor of any dtype and device, as float32."""
    if isinstance(array, Tensor):
        array = array.detach().float().cpu().numpy()
    return np.asarray(array, np.float32)


def _vector(edit: Edit, width: int) -> Floats:
    vector = np.zeros(width, np.float32) if edit.vector is None else floats(edit.vector)
    if (vector := np.atleast_1d(vector)).shape != (width,):
        raise BrewlensError(
            f"An edit's vector has shape {vector.shape}, not ({width},), which is the width of "
            f"the site '{edit.site}'."
        )
    if not np.isfinite(vector).all():
        raise BrewlensError(f"The vector of an edit in layer {edit.layer} holds non-finite values.")
    return vector


def _edited(states: Tensor, mode: Mode, vectors: Tensor, alpha: Tensor) -> Tensor:
    if mode in ("replace", "zero"):
        return vectors
    if mode == "add":
        return states + alpha * vectors
    if mode == "blend":
        return (1 - alpha) * states + alpha * vectors
    unit = torch.nn.functional.normalize(vectors, dim=1)
    if mode == "norm_match":
        return unit * states.norm(dim=1, keepdim=True)
    return states - (states * unit).sum(dim=1, keepdim=True) * unit
