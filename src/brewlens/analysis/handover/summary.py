"""How often the model follows a change, and the layer at which the last token takes it over."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from brewlens.analysis.columns import estimate_columns
from brewlens.analysis.intervals import Bootstrap
from brewlens.benchmark.counterfactuals import KINDS
from brewlens.causal.handover.following import ONE_CAUSE, follow_test, follows
from brewlens.core.task import Task
from brewlens.lenses.csd import csd_probs
from brewlens.lenses.probe_weights import probes_of
from brewlens.outcomes.taxonomy import Criteria, verdicts
from brewlens.storage.lens_files import matrix

_OF_LENSES = ("fpcl", "fjc")
ONSETS = ("handover", *_OF_LENSES)

NO_TWINS = "No scored sample has a twin."
NOT_FOLLOWED = "The model does not follow these changes more often than the null."
MAY_COPY = "The swap twins are not followed beyond the null, so the model may only copy a literal."


def sample_table(pairs: pl.DataFrame, labels: pl.DataFrame, twins: pl.DataFrame) -> pl.DataFrame:
    """Each pair's hand-over beside its sample's FPCL and FJC.

    `twins` has the onsets of two counterfactual twins for each pair that was redrawn. An onset
    moves if it differs between the two, or exists with only one.
    """
    moves = twins.group_by("id", "kind").agg(
        (pl.col(name).n_unique() > 1).alias(f"{name}_moves") for name in ONSETS
    )
    grid = pl.col("grid") if "grid" in pairs else pl.lit(True)  # Older results had only the grid.
    return (
        pairs.select("id", "kind", "program", "shift", "noise", grid.alias("grid"), "handover")
        .join(
            labels.select("id", "fpcl", "fjc", "outcome"),
            on="id",
            how="left",
            maintain_order="left",
        )
        .join(moves, on=["id", "kind"], how="left", maintain_order="left")
    )


def why_not_located(pairs: pl.DataFrame, answers: Sequence[str]) -> str | None:
    """Why a task's pairs were taken no further than their hand-over, if they were not."""
    own = pairs.filter(ONE_CAUSE)
    if own.is_empty():
        return NO_TWINS
    return None if follow_test(own, answers).followed else NOT_FOLLOWED


def summary_table(
    pairs: pl.DataFrame,
    samples: pl.DataFrame,
    answers: Sequence[str],
    counts: Mapping[str, int],
    unequal: Mapping[str, int],
    bootstrap: Bootstrap,
) -> pl.DataFrame:
    """A row per kind of counterfactual twin. `counts` and `unequal` cover the whole task."""
    kinds = ["literal", "swap"] if counts["literal"] or not counts["given"] else []
    kinds = [kind for kind in KINDS if kind in kinds or counts[kind]]
    tests = {kind: follow_test(pairs.filter(kind=kind), answers) for kind in kinds}

    def note(kind: str, n: int) -> str | None:
        if not tests[kind].followed:
            return NOT_FOLLOWED if n else NO_TWINS
        swapped = "swap" in pairs["kind"]
        return MAY_COPY if kind == "literal" and swapped and not tests["swap"].followed else None

    def row(kind: str) -> pl.DataFrame:
        own, test = samples.filter(kind=kind), tests[kind]
        # Without that, a pair clears the noise by chance, and its layer means nothing.
        handed = own.drop_nulls("handover").filter(test.followed)

        def mean(rows: pl.DataFrame, name: str) -> list[pl.Series]:
            values = rows[name].cast(pl.Float64).to_numpy()
            return estimate_columns(name, bootstrap.mean(values, rows["program"].to_numpy()))

        def cell(name: str, value: object, dtype: type[pl.DataType] = pl.Int64) -> pl.Series:
            return pl.Series(name, [value], dtype)

        own = own.with_columns(follows=pl.Series(follows(own["shift"])))
        return pl.DataFrame(
            [
                cell("kind", kind, pl.String),
                cell("samples", counts["programs"]),
                cell("without_twin", counts["programs"] - counts[kind]),
                cell("unequal_length", unequal.get(kind, 0)),
                cell("n", own.height),
                *mean(own, "follows"),
                *(cell(name, getattr(test, name), pl.Float64) for name in test._fields[1:]),
                cell("followed", test.followed if own.height else None, pl.Boolean),
                *mean(own, "shift"),
                cell("noise", own["noise"].first(), pl.Float64),
                cell("n_grid", own["grid"].sum()),
                cell("n_handover", handed.height),
                *(column for name in ONSETS for column in mean(handed, name)),
                cell("n_redrawn", handed["handover_moves"].count()),
                *(column for name in ONSETS for column in mean(handed, f"{name}_moves")),
                cell("note", note(kind, own.height), pl.String),
            ]
        ).fill_nan(None)

    return pl.concat(map(row, kinds))


def twin_onsets(
    twins: pl.DataFrame,
    folds: pl.DataFrame,
    weights: pl.DataFrame,
    task: Task,
    criteria: Criteria,
    csd_residual_class: bool,
) -> pl.DataFrame:
    """The rows of `handover_twins.parquet` whose sample a probe held out, with `fpcl` and `fjc`."""
    parts = [twins.clear().with_columns(pl.lit(None, pl.Int64).alias(name) for name in _OF_LENSES)]
    for (fold,), probes in weights.group_by("fold", maintain_order=True):
        own = twins.join(folds.filter(fold=fold), on="id", how="semi")
        if own.is_empty():
            continue
        hidden, logits = (
            matrix(own[name]).reshape(own.height, probes.height, -1)
            for name in ("hidden", "csd_logits")
        )
        csd = csd_probs(logits, matrix(own["residual_logit"]) if csd_residual_class else None)
        labels = task.labels(own["answer"])
        probe = probes_of(probes).predict_proba(hidden)
        found = verdicts(probe, csd, labels, len(task.answers), criteria).layers
        onsets = (
            pl.Series(name, found[name][np.arange(own.height), labels], nan_to_null=True)
            for name in _OF_LENSES
        )
        parts.append(own.with_columns(layers.cast(pl.Int64) for layers in onsets))
    return pl.concat(parts)
