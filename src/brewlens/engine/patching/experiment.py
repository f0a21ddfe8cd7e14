"""What to patch, and the passes that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.patching.pairs import Pair

#: In the order that a block reaches them.
PatchSite = Literal["head", "attention", "mlp", "block"]
Positions = Literal["last", "each", "all"]
Direction = Literal["restore", "corrupt"]
#: A layer, a query head of it, and "q", "k" or "v".
Receiver = tuple[int, int, str]


@dataclass(frozen=True)
class Experiment:
    """The arguments of `brewlens.patch`. Each layer, or each head, is an arm of its own."""

    site: PatchSite = "head"
    positions: Positions = "last"
    direct: bool = False
    direction: Direction = "restore"
    receivers: Sequence[Receiver] = ()
    #: Other arms: each patches a set of (layer, head) together.
    sets: Sequence[Sequence[tuple[int, int]]] | None = None
    #: [L, heads, head width]: what the heads take, in place of their values on the other prompt.
    values: Floats | None = None

    def __post_init__(self) -> None:
        for name, kind in (("site", PatchSite), ("positions", Positions), ("direction", Direction)):
            if (value := getattr(self, name)) not in get_args(kind):
                options = ", ".join(get_args(kind))
                raise BrewlensError(f"Unknown {name} {value!r}. Use one of {options}.")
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

    def arms(self, n_layers: int, n_heads: int) -> Bools:
        """[arms, L, heads]: what each arm patches. Sites other than heads count as one head."""
        named = [head for heads in self.sets or [] for head in heads]
        for layer, head, *_ in [*self.receivers, *named]:
            require_head(layer, head, n_layers, n_heads)
        if self.sets is None:
            per_layer = n_heads if self.site == "head" else 1
            return np.eye(n_layers * per_layer, dtype=bool).reshape(-1, n_layers, per_layer)
        arms = np.zeros((len(self.sets), n_layers, n_heads), bool)
        for arm, heads in zip(arms, self.sets, strict=True):
            for layer, head in heads:
                arm[layer, head] = True
        return arms


def require_head(layer: Any, head: Any, n_layers: int, n_heads: int) -> None:
    if layer not in range(n_layers) or head not in range(n_heads):
        raise BrewlensError(
            f"There is no head {head!r} in layer {layer!r}. This model has layers 0 to "
            f"{n_layers - 1}, each with heads 0 to {n_heads - 1}."
        )


@dataclass(frozen=True)
class Passes:
    """Patched passes over a batch, in which pair i has the prompts 2i and 2i + 1."""

    #: The prompt that runs. The other one of its pair is the donor.
    prompt: Ints
    arm: Ints
    #: The first layer that the arm patches.
    layer: Ints
    #: The positions from `start` up to `stop` are patched.
    start: Ints
    stop: Ints

    @classmethod
    def that_matter(cls, pairs: Sequence[Pair], experiment: Experiment, arms: Bools) -> "Passes":
        """By layer. Left out are those that cannot change the last token's logits."""
        spans = np.array(
            [(i, *span) for i, pair in enumerate(pairs) for span in _spans(pair, experiment)],
            np.int64,
        ).reshape(-1, 4)
        patched = np.asarray(arms.any(axis=2))
        layers = patched.argmax(axis=1)
        reach = max((layer for layer, _, _ in experiment.receivers), default=arms.shape[1])
        used = np.flatnonzero(patched.any(axis=1) & (layers < reach))
        arm = used[np.argsort(layers[used], kind="stable")].repeat(len(spans))
        pair, start, stop, length = np.tile(spans, (len(used), 1)).T
        passes = cls(2 * pair + (experiment.direction == "restore"), arm, layers[arm], start, stop)
        # No attention follows the last layer, to carry a change from an earlier token.
        return passes[(stop == length) | (passes.layer < arms.shape[1] - 1)]

    def __len__(self) -> int:
        return len(self.arm)

    def __getitem__(self, rows: Any) -> "Passes":
        return Passes(*(getattr(self, field.name)[rows] for field in fields(self)))


def _spans(pair: Pair, experiment: Experiment) -> list[tuple[int, int, int]]:
    """The start and stop of each patch of one site, and the length of the prompt that runs."""
    length = len(pair.counterfactual if experiment.direction == "restore" else pair.prompt)
    # A direct effect comes from the last token alone.
    if experiment.positions == "last" or (experiment.direct and not experiment.receivers):
        return [(length - 1, length, length)]
    starts = range(pair.first_difference, length)
    if experiment.positions == "each":
        return [(start, start + 1, length) for start in starts]
    return [(start, length, length) for start in starts[:1]]
