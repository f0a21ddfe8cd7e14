"""F.7 and Table 25: the loop's lead over its unrolled twin, and how much a transplant closes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brewlens.analysis.by_program import mean_columns, mean_over_programs, programs
from brewlens.analysis.causal.attribution import layer_values, steps_by_layer
from brewlens.analysis.causal.effects import effects, paired
from brewlens.analysis.columns import estimate_columns, labelled
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal import twins
from brewlens.causal.trials import Condition, layer_at
from brewlens.causal.twins import originally
from brewlens.core.settings import TwinSettings

_ARMS = ("treatment", "none", "random_donor", "attention")


def twin_tables(
    gaps: pl.DataFrame,
    rows: pl.DataFrame,
    n_layers: int,
    settings: TwinSettings,
    late_depth: float,
    bootstrap: Bootstrap,
) -> dict[str, pl.DataFrame]:
    """One model's tables, from its stored gaps and transplant rows."""
    late_start = layer_at(late_depth, n_layers)
    spans = list(twins.conditions(settings, n_layers))
    return {
        "twin_summary": twin_summary(gaps, n_layers, late_start, bootstrap),
        "twin_by_layer": steps_by_layer(gaps, n_layers, late_start, bootstrap),
        "twin_transplant": twin_transplant(rows, gaps, spans, bootstrap),
        "twin_flips": twin_flips(rows, spans, bootstrap),
    }


def twin_summary(
    gaps: pl.DataFrame, n_layers: int, late_start: int, bootstrap: Bootstrap
) -> pl.DataFrame:
    """The gap at its peak and at the output, and each component's sum over the late segment."""
    gap = layer_values(gaps, "gap", n_layers)
    row = gaps.select(
        n=pl.len(),
        reconstruction_error=pl.col("reconstruction_error").max(),
        late_start=pl.lit(late_start, pl.Int64),
        peak_layer=pl.lit(int(gap.mean(axis=0).argmax()) if len(gap) else None, pl.Int64),
        peak_gap=pl.lit(gap.mean(axis=0).max() if len(gap) else None, pl.Float64),
    )
    values = {"final_gap": gap[:, -1]} | {
        f"{name}_sum": layer_values(gaps, name, n_layers)[:, late_start:].sum(axis=1)
        for name in ("attention", "mlp")
    }
    return row.hstack(mean_columns(gaps, bootstrap, **values))


def twin_flips(
    rows: pl.DataFrame, conditions: Sequence[Condition], bootstrap: Bootstrap
) -> pl.DataFrame:
    """Accuracy after a transplant, for unrolled twins that were wrong and that were right."""
    return pl.concat(
        labelled(effects(originally(rows, right), conditions, _ARMS[1:], bootstrap), subset=label)
        for label, right in (("wrong", False), ("right", True))
    ).drop("offset", "mode", "alpha")


def twin_transplant(
    rows: pl.DataFrame, gaps: pl.DataFrame, conditions: Sequence[Condition], bootstrap: Bootstrap
) -> pl.DataFrame:
    """Table 25: a row per target and arm, over the unrolled twins that were wrong.

    `gap_closed` is a ratio of means, because single pairs have gaps near zero. It is blank unless
    the loops lead, and its interval is blank unless they lead throughout the lead's own interval.
    """
    columns = ["answer_logit", "correct_vocabulary"]
    samples, values = paired(originally(rows, right=False), conditions, _ARMS, columns)
    logit, right = values.transpose(3, 0, 2, 1).reshape(
        2, len(values), len(conditions) * len(_ARMS)
    )
    untouched, treated = (
        values[:, _ARMS.index(arm), :, 0].repeat(len(_ARMS), axis=1)
        for arm in ("none", "treatment")
    )
    change, ran = logit - untouched, ~np.isnan(logit)
    final = samples.join(gaps, on="id", maintain_order="left")["gap"].list.last().to_numpy()
    lead = mean_over_programs(np.where(ran, final[:, None], np.nan), samples, bootstrap)
    closed = bootstrap.ratio(np.nan_to_num(change), ran * final[:, None], programs(samples))
    low, high = (np.where(lead.low > 0, end, np.nan) for end in closed[1:])
    return pl.DataFrame(
        [
            pl.Series("target", [each.target for each in conditions for _ in _ARMS]),
            pl.Series("arm", _ARMS * len(conditions)),
            pl.Series("n", ran.sum(axis=0)),
            *mean_columns(samples, bootstrap, delta_logit=change, treatment_lead=treated - logit),
            *estimate_columns("gap", lead),
            *estimate_columns("gap_closed", (closed.value, low, high)),
            *mean_columns(samples, bootstrap, flip_rate=right),
        ]
    )
