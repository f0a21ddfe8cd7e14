"""Descriptions of changes to the last token's residual stream. The engine carries them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from brewlens.core.arrays import Floats

Site = Literal["attention", "mlp", "block"]
Mode = Literal["replace", "norm_match", "blend", "project_out"]


@dataclass(frozen=True, slots=True)
class Edit:
    """Change the last token's output h of block `layer`, or of its attention or MLP.

    replace: v.  norm_match: v·|h|/|v|.  blend: (1-alpha)·h + alpha·v, so a zero v only scales.
    project_out: h less its component along v.
    """

    layer: int
    mode: Mode
    vector: Floats
    alpha: float = 1.0
    site: Site = "block"


#: The edits of one forward pass, at most one per layer and site. No edits is the clean pass.
Arm = Sequence[Edit]
