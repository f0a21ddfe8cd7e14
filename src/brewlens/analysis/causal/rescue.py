"""Tables 19, 21 and 22: skipping, re-injection and patching."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brewlens.analysis.by_program import difference_over_programs, mean_columns
from brewlens.analysis.causal.effects import (
    DECODINGS,
    FALSE_PAIR,
    by_task,
    effect_table,
    in_grid,
    paired,
)
from brewlens.analysis.columns import estimate_columns, labelled
from brewlens.analysis.intervals import Bootstrap, divide
from brewlens.causal.injections.paper import PATCHING
from brewlens.causal.intervention import Injection, with_outcome
from brewlens.core.arrays import Doubles
from brewlens.core.settings import Grids


def rescue_table(
    injection: Injection,
    rows: pl.DataFrame,
    tasks: Sequence[str],
    settings: Grids,
    bootstrap: Bootstrap,
) -> pl.DataFrame:
    """An injection's rates and shams, in a row per task, outcome, condition and decoding."""
    subsets = "outcome", {name: with_outcome(rows, name) for name in injection.outcomes}
    conditions = injection.conditions(settings)
    return effect_table(rows, tasks, subsets, conditions, injection.shams, bootstrap)


def patching_jump(
    rows: pl.DataFrame, tasks: Sequence[str], settings: Grids, bootstrap: Bootstrap
) -> pl.DataFrame:
    """The rise in patching's rate at FJC. It compares offsets, so it takes only the grid."""
    return pl.concat(
        labelled(_jump(own, settings, bootstrap), task=task)
        for task, own in by_task(in_grid(rows), tasks)
    )


def _jump(rows: pl.DataFrame, settings: Grids, bootstrap: Bootstrap) -> pl.DataFrame:
    """Table 22 averages rates over offsets, whose samples differ. The paired jump's do not."""
    conditions = PATCHING.conditions(settings)
    side = np.sign(settings["patching"]["offsets"])
    columns = [f"correct_{decoding}" for decoding in DECODINGS]
    samples, right = paired(rows, conditions, ["treatment", "random_donor"], columns)
    rates = _mean(right[:, 0], axis=0)
    before, at, after = (_mean(rates[side == sign], axis=0) for sign in (-1, 0, 1))
    false_samples, false_right = paired(rows, conditions, FALSE_PAIR, columns)
    # [samples, arms, decodings]
    steps, false_steps = (
        _mean(each[:, :, side == 0], axis=2) - _mean(each[:, :, side < 0], axis=2)
        for each in (right, false_right)
    )
    gain, false_gain = steps[:, 0] - steps[:, 1], false_steps[:, 0] - false_steps[:, 1]
    excess = difference_over_programs((samples, gain), (false_samples, false_gain), bootstrap)
    return pl.DataFrame(
        [
            pl.Series("decoding", DECODINGS),
            pl.Series("n", [samples.height] * len(DECODINGS)),
            pl.Series("pre_fjc", before),
            pl.Series("at_fjc", at),
            pl.Series("post_fjc", after),
            pl.Series("jump", at - before),
            pl.Series("n_paired", (~np.isnan(steps[:, 0])).sum(axis=0)),
            *mean_columns(samples, bootstrap, paired_jump=steps[:, 0], vs_random_donor=gain),
            pl.Series("selection_n", (~np.isnan(false_steps[:, 0])).sum(axis=0)),
            *mean_columns(false_samples, bootstrap, selection_gain=false_gain),
            *estimate_columns("vs_selection", excess),
        ]
    ).fill_nan(None)


def _mean(values: Doubles, axis: int) -> Doubles:
    return divide(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))
