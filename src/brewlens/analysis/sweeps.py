"""Do the thresholds make the outcomes? Sweep each while the others stay (E.2, Table 7)."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

from brewlens.core.task import POOLED
from brewlens.outcomes.labels import confidence_of
from brewlens.outcomes.shares import AMONG
from brewlens.outcomes.taxonomy import OUTCOMES, Criteria, chosen, classify, onset
from brewlens.outcomes.trajectories import Trajectories

#: Each threshold's sweep, and the window of it that Table 7 summarises.
SWEEPS = {
    "misresolved_confidence": (range(20, 85, 5), (0.40, 0.60)),
    "tail_fraction": (range(50, 100, 5), (0.65, 0.85)),
    "probe_confidence": (range(0, 65, 5), (0.00, 0.30)),
}


def threshold_sweeps(traced: Iterable[Trajectories], criteria: Criteria) -> pl.DataFrame:
    """Outcome shares at each setting, per model and task and pooled over either or both."""
    counts = pl.concat(_counts(one.with_csd(), criteria) for one in traced)
    for pooled in ("task", "model"):
        together = counts.with_columns(pl.lit(POOLED).alias(pooled))
        keys = ["model", "task", "threshold", "setting", "configured"]
        counts = pl.concat([counts, together.group_by(keys, maintain_order=True).sum()])
    totals = {name: pl.sum_horizontal(among) for name, among in AMONG.items()}
    totals["no_brewing"] = pl.col("probed")
    return counts.select(
        pl.exclude(*OUTCOMES, "probed"),
        pl.sum_horizontal(OUTCOMES).alias("n"),
        *(
            (100 * pl.col(name) / total).fill_nan(None).alias(f"{name}_pct")
            for name, total in totals.items()
        ),
    )


def threshold_spreads(sweeps: pl.DataFrame) -> pl.DataFrame:
    """Table 7: the largest share minus the smallest within each window, in percentage points."""
    windows = pl.DataFrame(
        [(name, *window) for name, (_, window) in SWEEPS.items()],
        schema=["threshold", "window_low", "window_high"],
        orient="row",
    )
    shares = {name: pl.col(f"{name}_pct") for name in OUTCOMES}
    return (
        sweeps.join(windows, on="threshold", maintain_order="left")
        .filter(pl.col("setting").is_between("window_low", "window_high"))
        .group_by("model", "task", *windows.columns, maintain_order=True)
        .agg(
            pl.col("n").first(),
            *((share.max() - share.min()).alias(f"{name}_pp") for name, share in shares.items()),
        )
    )


def _counts(traced: Trajectories, criteria: Criteria) -> pl.DataFrame:
    n_answers = traced.task.n_choices
    true = np.arange(traced.samples.height), traced.labels
    by_probe, by_csd = (chosen(lens, n_answers)[true] for lens in (traced.probe, traced.csd))
    probe_confidence = traced.probe.max(axis=2)
    correct = (traced.samples["output"] == traced.samples["answer"]).to_numpy()
    confidence = cache(partial(confidence_of, traced))
    rows = []
    for threshold, (percents, _) in SWEEPS.items():
        configured = float(getattr(criteria, threshold))
        for setting in sorted({configured, *(percent / 100 for percent in percents)}):
            swept = replace(criteria, **{threshold: setting})  # type: ignore[arg-type]
            right = by_probe & (probe_confidence >= swept.probe_confidence)
            right |= bool(traced.no_probe)  # Then CSD decides alone.
            confident = confidence(swept.tail_fraction) >= swept.misresolved_confidence
            outcome = classify(onset(right), onset(right & by_csd), correct, confident)
            counts = np.bincount(outcome, minlength=len(OUTCOMES)).tolist()
            keys = traced.model, traced.task.name, threshold, setting, setting == configured
            rows.append((*keys, *counts, 0 if traced.no_probe else len(outcome)))
    names = ["model", "task", "threshold", "setting", "configured", *OUTCOMES, "probed"]
    return pl.DataFrame(rows, schema=names, orient="row")
