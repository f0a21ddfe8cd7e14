"""Descriptions of changes to a token's residual stream. The engine carries them out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from brewlens.core.arrays import Floats
from brewlens.core.errors import BrewlensError

Site = Literal["attention", "mlp", "block"]
Mode = Literal["replace", "norm_match", "blend", "project_out", "add"]
#: A token's index, negative from the end, or a piece of the prompt's text for its last token.
Position = int | str
_SITES, _MODES = get_args(Site), get_args(Mode)


@dataclass(frozen=True, slots=True)
class Edit:
    """Change block `layer`'s output h at token `position`, or what its attention or MLP adds.

    replace: v.  norm_match: v·|h|/|v|.  blend: (1-alpha)·h + alpha·v, so a zero v only scales.
    project_out: h less its component along v.  add: h + alpha·v.
    """

    layer: int
    mode: Mode
    vector: Floats
    alpha: float = 1.0
    site: Site = "block"
    position: Position = -1

    def __post_init__(self) -> None:
        for name, value, known in (("mode", self.mode, _MODES), ("site", self.site, _SITES)):
            if value not in known:
                raise BrewlensError(f"Unknown {name} {value!r}. Use one of {', '.join(known)}.")
        if self.alpha != 1 and self.mode not in ("blend", "add"):
            warnings.warn(
                f"alpha={self.alpha} has no effect in mode '{self.mode}'. Only 'blend' and 'add' "
                "use it.",
                stacklevel=3,
            )


#: The edits of one forward pass, at most one per layer, site and token. None is the clean pass.
Arm = Sequence[Edit]
