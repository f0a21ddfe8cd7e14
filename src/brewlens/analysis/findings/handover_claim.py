"""Does the model follow a changed value, and where does the last token take it over?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import UNCORRECTED, Programs, stacked
from brewlens.analysis.findings.claims import Beats, Claim, Untestable, Wording
from brewlens.causal.handover.following import ONE_CAUSE, follow_test, follows

HANDOVER = Wording(
    "handover",
    "the model follows a changed value and hands it over",
    "the model does not follow a changed value",
)
_SUBJECTS = (
    "it follows {rate} of the changes",
    "it follows {rate} of the swaps, which copying fails",
)


def handover_claim(pairs: pl.DataFrame, answers: Sequence[str], programs: Programs) -> Claim:
    """`pairs` are one task's rows of handover.parquet. The swap twins must be followed too."""
    changed, swapped = pairs.filter(ONE_CAUSE), pairs.filter(~ONE_CAUSE)
    if changed.is_empty():
        return Untestable(HANDOVER, "no scored sample has a counterfactual twin")
    kinds = [changed, swapped] if swapped.height else [changed]
    leads = (programs.of(k["program"]).mean(follows(k["shift"])[:, None] - 0.5) for k in kinds)
    band = programs.claim(stacked(leads))
    # A random network follows some changes every time. More programs do not average that away,
    # so the null's spread beyond that of coins is added to the error.
    nulls = [follow_test(kind, answers) for kind in kinds]
    spread = np.array([null.null_high - null.null_low for null in nulls]) / (2 * UNCORRECTED)
    lasting = np.sqrt(np.maximum(spread**2 - 0.25 / band.programs, 0))
    remark = "" if swapped.height else ", though without swap twins it may only copy"
    if (layer := changed.select(pl.median("handover")).item()) is not None:
        count = changed["handover"].count()
        remark += f"; in the {count:,} above the noise the median hand-over is at layer {layer:g}"
    return Beats(
        HANDOVER,
        replace(band, lasting=lasting, limit=0.5),
        _SUBJECTS,
        ["relabelled answers"] * 2,
        band.value + 0.5,
        remark=remark,
    )
