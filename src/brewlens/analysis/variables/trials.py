"""The frame of trials: whether a probe, a move or a control hit its target, row by row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.core.arrays import Bools, Ints

#: `test` is "readable", "transfer" or "used". An arm that involves no layer has a null one, and
#: `at_end` says that the role's token is the last before the answer.
TRIALS = pl.Schema(
    dict.fromkeys(("label", "role", "test", "arm"), pl.String())
    | {"layer": pl.Int64(), "row": pl.Int64(), "group": pl.String()}
    | {"at_end": pl.Boolean(), "hit": pl.Boolean()}
)
#: As TRIALS, for patching a role from each row into its counterfactual twin.
EFFECTS = pl.Schema(
    {"role": pl.String(), "layer": pl.Int64(), "row": pl.Int64()}
    | dict.fromkeys(("value", "effect", "shift"), pl.Float64())
)


@dataclass(frozen=True)
class Trials:
    """One test of one label at one role."""

    #: For each row that took part: its number, its group, and whether the role ends its prompt.
    rows: Ints
    groups: Sequence[str]
    at_end: Bools
    layers: Sequence[int]
    #: By arm, [rows, layers] or [rows].
    hits: Mapping[str, Bools]

    def frame(self, label: str, role: str, test: str) -> pl.DataFrame:
        own = pl.DataFrame({"row": self.rows, "group": self.groups, "at_end": self.at_end})
        parts = [
            own[np.arange(own.height).repeat(hits.size // own.height)].with_columns(
                label=pl.lit(label),
                role=pl.lit(role),
                test=pl.lit(test),
                arm=pl.lit(arm),
                layer=np.tile(self.layers, own.height) if hits.ndim > 1 else None,
                hit=hits.ravel(),
            )
            for arm, hits in self.hits.items()
        ]
        return pl.concat(part.select(*TRIALS).cast(TRIALS) for part in parts)

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Trials":
        """The inverse of `frame`, whose rows may come in several parts."""
        own = frame.unique("row").sort("row")
        hits = {}
        for (arm,), part in frame.group_by("arm", maintain_order=True):
            flat = part.sort("row", "layer")["hit"].to_numpy()
            hits[str(arm)] = flat if part["layer"][0] is None else flat.reshape(own.height, -1)
        layers = frame["layer"].drop_nulls().unique().sort().to_list()
        return cls(
            own["row"].to_numpy(), own["group"].to_list(), own["at_end"].to_numpy(), layers, hits
        )


def by_role(trials: pl.DataFrame) -> dict[tuple[str, str], dict[str, Trials]]:
    """Split a frame of TRIALS by label and role, and then by test."""
    found: dict[tuple[str, str], dict[str, Trials]] = {}
    for (label, role, test), part in trials.group_by("label", "role", "test", maintain_order=True):
        found.setdefault((str(label), str(role)), {})[str(test)] = Trials.of(part)
    return found
