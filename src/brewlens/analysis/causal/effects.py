"""Rates of an intervention, and their differences from each sham arm, for tables and findings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from brewlens.analysis.by_program import difference_over_programs, mean_over_programs
from brewlens.analysis.columns import estimate_columns, labelled
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal import selection
from brewlens.causal.intervention import SELECTION, Intervention
from brewlens.causal.trials import Condition
from brewlens.core.arrays import Doubles
from brewlens.core.settings import Grids
from brewlens.core.task import POOLED

DECODINGS = ("answers", "vocabulary")
FALSE_PAIR = (selection.ARMS["treatment"], selection.ARMS["random_donor"])
_RIGHT = [f"correct_{decoding}" for decoding in DECODINGS]
_CONDITION = pl.Schema(
    {"target": pl.String(), "offset": pl.Int64(), "mode": pl.String(), "alpha": pl.Float64()}
)


def condition_frame(conditions: Sequence[Condition]) -> pl.DataFrame:
    return pl.DataFrame([astuple(each) for each in conditions], _CONDITION, orient="row")


def in_grid(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of the samples that got every condition. In older results, all of them did."""
    return rows.filter(pl.col("grid").fill_null(True)) if "grid" in rows else rows


def by_task(rows: pl.DataFrame, tasks: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each task's rows, even if it has none, and then the grids of all tasks together.

    The other samples would give the primary condition another mix of tasks than the rest, and that
    alone would look like an effect of the condition.
    """
    for task in tasks:
        yield task, rows.filter(task=task)
    yield POOLED, in_grid(rows)


def paired(
    rows: pl.DataFrame, conditions: Sequence[Condition], arms: Sequence[str], columns: Sequence[str]
) -> tuple[pl.DataFrame, Doubles]:
    """The samples, and their values as [samples, arms, conditions, columns]; NaN where not run."""
    rows = rows.filter(pl.col("arm").is_in(arms))
    samples = rows.select("task", "id", "program").unique(maintain_order=True)
    keys = ["target", "mode", "alpha"]
    placed = (
        rows.join(samples.with_row_index("i"), on=["task", "id"])
        .join(pl.DataFrame({"arm": arms}).with_row_index("j"), on="arm")
        .join(condition_frame(conditions).with_row_index("k"), on=keys)
    )
    values = np.full((samples.height, len(arms), len(conditions), len(columns)), np.nan)
    values[tuple(placed[axis].to_numpy() for axis in "ijk")] = placed.select(columns).to_numpy()
    return samples, values


def effects(
    rows: pl.DataFrame, conditions: Sequence[Condition], shams: Sequence[str], bootstrap: Bootstrap
) -> pl.DataFrame:
    """The treatment's rate and its lead over each sham, in a row per condition and decoding.

    Without samples, a row has n = 0 and blanks.
    """
    selected, shams = SELECTION in shams, [sham for sham in shams if sham != SELECTION]
    samples, right = paired(rows, conditions, ["treatment", *shams], _RIGHT)
    treated = right[:, 0]
    stacked = np.concatenate([right, treated[:, None] - right[:, 1:]], axis=1)
    # An estimate for each arm's rate, and then one for the lead over each sham.
    means = list(zip(*mean_over_programs(stacked, samples, bootstrap), strict=True))
    table = condition_frame(conditions).join(
        pl.DataFrame({"decoding": DECODINGS}), how="cross", maintain_order="left_right"
    )
    table = table.with_columns(
        pl.Series("n", (~np.isnan(treated)).sum(axis=0).ravel()),
        pl.Series("n_correct", (treated == 1).sum(axis=0).ravel()),
        *estimate_columns("rate", means[0]),
    )
    for i, sham in enumerate(shams, start=1):
        table = table.with_columns(
            estimate_columns(f"{sham}_rate", means[i])[0],
            *estimate_columns(f"vs_{sham}", means[i + len(shams)]),
        )
    if selected:
        gain = treated - right[:, 1 + shams.index("random_donor")]
        table = table.hstack(_selection(rows, conditions, (samples, gain), bootstrap))
    return table


def _selection(
    rows: pl.DataFrame,
    conditions: Sequence[Condition],
    true_gain: tuple[pl.DataFrame, Doubles],
    bootstrap: Bootstrap,
) -> list[pl.Series]:
    """A false answer's rate and gain over its donor, and how far the true answer's exceeds it."""
    samples, right = paired(rows, conditions, FALSE_PAIR, _RIGHT)
    gain = right[:, 0] - right[:, 1]
    means = mean_over_programs(np.concatenate([right, gain[:, None]], axis=1), samples, bootstrap)
    rate, donor_rate, mean_gain = zip(*means, strict=True)
    excess = difference_over_programs(true_gain, (samples, gain), bootstrap)
    return [
        pl.Series("selection_n", (~np.isnan(right[:, 0])).sum(axis=0).ravel()),
        *estimate_columns("selection_rate", rate),
        estimate_columns("selection_donor_rate", donor_rate)[0],
        *estimate_columns("selection_gain", mean_gain),
        *estimate_columns("vs_selection", excess),
    ]


def effect_table(
    rows: pl.DataFrame,
    tasks: Sequence[str],
    subsets: tuple[str, Mapping[str, pl.Expr]],
    conditions: Sequence[Condition],
    shams: Sequence[str],
    bootstrap: Bootstrap,
) -> pl.DataFrame:
    """`effects` by task and subset. `subsets` is a column's name and a filter for each label."""
    column, filters = subsets
    return pl.concat(
        labelled(
            effects(own.filter(keep), conditions, shams, bootstrap), task=task, **{column: label}
        )
        for task, own in by_task(rows, tasks)
        for label, keep in filters.items()
    )


_CONTRASTS = pl.Schema(
    dict.fromkeys(("intervention", "condition", "sham", "task", "id", "program"), pl.String())
    | {"false_answer": pl.Boolean(), "value": pl.Float64(), "right": pl.Float64()}
)


def contrasts(intervention: Intervention, rows: pl.DataFrame, settings: Grids) -> pl.DataFrame:
    """A row per sham and sample, from the stored `rows` of the intervention's experiment.

    `value` is treatment - sham in being right, and its mean is the effect. For `selection` it is
    the gain over the donor, and the effect is its mean for true answers less that for false ones.
    `right` is whether the treatment was right. A sham that was not run has no rows.
    """
    frames = [_CONTRASTS.to_frame()]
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
