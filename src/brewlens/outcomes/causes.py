"""Why a sample is Overprocessed. The one label hides four things."""

import numpy as np
import polars as pl

from brewlens.outcomes.taxonomy import Criteria, chosen
from brewlens.outcomes.trajectories import Trajectories

#: The first that fits wins.
CAUSES = {
    "lucky_layer": "found at one lucky layer",
    "outside_answers": "beaten by a token outside the answer set",
    "outvoted": "decodable to the end but outvoted by a prior",
    "erased": "erased",
}


def causes(traced: Trajectories, criteria: Criteria) -> pl.DataFrame:
    """`cause`, null unless Overprocessed, and `erased_layer`, from which CSD stays wrong."""
    n_answers, true = traced.task.n_choices, (np.arange(traced.samples.height), traced.labels)
    by_csd = both = chosen(traced.csd, n_answers)[true]
    if not traced.no_probe:
        both = by_csd & chosen(traced.probe, n_answers, criteria.probe_confidence)[true]
    agreed = both.sum(axis=1)
    other = (agreed == 0) | (traced.outputs == traced.labels)
    outside = (traced.outputs == n_answers) & (not traced.task.kind.open)
    index = np.select([other, agreed == 1, outside, by_csd[:, -1]], [-1, 0, 1, 2], 3)
    erased = pl.Series(traced.n_layers - by_csd[:, ::-1].argmax(axis=1))
    return pl.select(cause=pl.Series([*CAUSES, None]).gather(index)).with_columns(
        erased_layer=pl.when(cause="erased").then(erased)
    )


def described(found: pl.DataFrame) -> list[str]:
    """A sentence that counts the `causes`, or nothing if no sample is Overprocessed."""
    counts = dict(found["cause"].value_counts().iter_rows())
    parts = [f"{counts[cause]:,} {words}" for cause, words in CAUSES.items() if cause in counts]
    if "erased" in counts:
        parts[-1] += f" (median layer {found.select(pl.median('erased_layer')).item():g})"
    total = found["cause"].count()
    return [f"The label Overprocessed holds {total:,}: {', '.join(parts)}."] if total else []
