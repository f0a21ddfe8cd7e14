"""Descriptions of changes to the last token's residual stream. The engine carries them out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from brewlens.core.arrays import Floats
from brewlens.core.errors import BrewlensError

Site = Literal["attention", "mlp", "block"]
Mode = Literal["replace", "norm_match", "blend", "project_out"]
_SITES, _MODES = get_args(Site), get_args(Mode)


@dataclass(frozen=True, slots=True)
class Edit:
    """Change the last token's output h of block `layer`, or what its attention or MLP adds.

    replace: v.  norm_match: v·|h|/|v|.  blend: (1-alpha)·h + alpha·v, so a zero v only scales.
    project_out: h less its component along v.
    """

    layer: int
    mode: Mode
    vector: Floats
    alpha: float = 1.0
    site: Site = "block"

    def __post_init__(self) -> None:
        for name, value, known in (("mode", self.mode, _MODES), ("site", self.site, _SITES)):
            if value not in known:
                raise BrewlensError(f"Unknown {name} {value!r}. Use one of {', '.join(known)}.")
        if self.alpha != 1 and self.mode != "blend":
            warnings.warn(
                f"alpha={self.alpha} has no effect in mode '{self.mode}'. Only 'blend' uses it.",
                stacklevel=3,
            )


#: The edits of one forward pass, at most one per layer and site. No edits is the clean pass.
Arm = Sequence[Edit]
