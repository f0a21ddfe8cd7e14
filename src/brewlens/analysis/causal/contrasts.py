"""The values behind each intervention's effect over each of its shams, in its primary condition.

The primary conditions are the paper's own, and follow from the config, never from a result.
"""

import numpy as np
import polars as pl

from brewlens.analysis.causal.effects import FALSE_PAIR, paired
from brewlens.analysis.columns import labelled
from brewlens.causal.intervention import SELECTION, Intervention
from brewlens.causal.trials import Condition
from brewlens.core.settings import Grids

_SCHEMA = pl.Schema(
    dict.fromkeys(("intervention", "condition", "sham", "task", "id", "program"), pl.String())
    | {"false_answer": pl.Boolean(), "value": pl.Float64(), "right": pl.Float64()}
)


def contrasts(intervention: Intervention, rows: pl.DataFrame, settings: Grids) -> pl.DataFrame:
    """A row per sham and sample, from the stored `rows` of the intervention's experiment.

    `value` is treatment - sham in being right, and its mean is the effect. For `selection` it is
    the gain over the donor, and the effect is its mean for true answers less that for false ones.
    `right` is whether the treatment was right. A sham that was not run has no rows.
    """
    frames = [_SCHEMA.to_frame()]
    own, condition = intervention.claimed(rows), intervention.primary(settings, set(rows["target"]))
    named = condition.target + (f", blend {condition.alpha:g}" if condition.mode == "blend" else "")
    for sham in intervention.shams:
        true = "treatment", "random_donor" if sham == SELECTION else sham
        pairs = [true, FALSE_PAIR] if sham == SELECTION else [true]
        sides = pl.concat(_differences(own, condition, two, intervention.decoding) for two in pairs)
        sides = labelled(sides, intervention=intervention.name, condition=named, sham=sham)
        # A difference of gains needs both of them, in each task.
        frames.append(sides.filter(pl.col("false_answer").n_unique().over("task") == len(pairs)))
    return pl.concat(frames)


def _differences(
    rows: pl.DataFrame, condition: Condition, arms: tuple[str, str], decoding: str
) -> pl.DataFrame:
    samples, right = paired(rows, [condition], arms, [f"correct_{decoding}"])
    value = pl.Series(np.ravel(right[:, 0] - right[:, 1]), nan_to_null=True)
    columns = {"value": value, "right": pl.Series(np.ravel(right[:, 0]))}
    return samples.with_columns(false_answer=arms == FALSE_PAIR, **columns).drop_nulls("value")
