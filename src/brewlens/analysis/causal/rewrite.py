"""Tables 23 and 24: where, and by which component, Overprocessed answers are overwritten."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brewlens.analysis.by_program import mean_columns
from brewlens.analysis.causal.attribution import steps_by_layer
from brewlens.analysis.causal.effects import by_task, effect_table
from brewlens.analysis.columns import labelled
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal.ablation import ATTENTION_ABLATION, MLP_ABLATION
from brewlens.causal.trials import layer_at
from brewlens.core.task import POOLED
from brewlens.storage import layout
from brewlens.storage.results import Results

_COMPONENTS = ("attention", "mlp")


@dataclass(frozen=True)
class Rewrites:
    """One model's stored rows, over all tasks."""

    tasks: Sequence[str]
    n_layers: int
    late_start: int
    #: One row per Overprocessed sample: `task`, and `rival` (its output is another answer).
    overprocessed: pl.DataFrame
    localised: pl.DataFrame
    ablations: pl.DataFrame
    #: Why the architecture gives no rows, if it gives none.
    note: str | None = None


def read_rewrites(
    results: Results, model: str, tasks: Sequence[str], late_depth: float
) -> Rewrites:
    def gathered(name: str) -> pl.DataFrame:
        parts = (
            results.read(layout.TASK_TRIALS, model=model, task=t, experiment=name) for t in tasks
        )
        return pl.concat(parts, how="diagonal")

    # A skipped task's note is its own reason, and no other task's.
    records = (
        results.provenance(layout.TASK_TRIALS, model=model, task=t, experiment="rewrite")
        for t in tasks
    )
    stored = min(records, key=lambda record: bool(record.get("skipped")))
    n_layers = stored["models"][model]["n_layers"]
    overprocessed = []
    for task in tasks:
        answers = results.task(task).answers
        labels = results.read(layout.LABELS, model=model, task=task)
        rows = labels.filter(outcome="overprocessed")
        overprocessed.append(rows.select("task", rival=pl.col("output").is_in(answers)))
    return Rewrites(
        tasks,
        n_layers,
        layer_at(late_depth, n_layers),
        pl.concat(overprocessed),
        gathered("rewrite"),
        gathered("ablation"),
        stored["note"],
    )


def rewrite_summary(found: Rewrites, bootstrap: Bootstrap) -> pl.DataFrame:
    """A row per task: where the crossovers lie, and how many each component causes."""
    crossover, culprit = pl.col("crossover"), pl.col("culprit")
    late = crossover >= found.late_start
    frames = []
    eligible = dict(by_task(found.overprocessed, found.tasks))
    for task, rows in by_task(found.localised, found.tasks):
        by_attention = rows.filter(late)["culprit"].eq("attention").cast(pl.Float64).to_numpy()
        share = mean_columns(rows.filter(late), bootstrap, late_attention=by_attention)
        row = rows.select(
            n_overprocessed=pl.lit(eligible[task].height, pl.Int64),
            n_wrong_answer=pl.lit(eligible[task]["rival"].sum(), pl.Int64),
            n=pl.len(),
            gate=pl.col("lens_agrees").mean(),
            reconstruction_error=pl.col("reconstruction_error").max(),
            n_crossover=crossover.count(),
            median_crossover=crossover.median(),
            peak_crossover=crossover.drop_nulls().mode().min(),
            n_attention=(culprit == "attention").sum(),
            n_mlp=(culprit == "mlp").sum(),
            late_start=pl.lit(found.late_start, pl.Int64),
            n_late=late.sum(),
        )
        frames.append(labelled(row.hstack(share), task=task))
    return pl.concat(frames)


def rewrite_by_layer(found: Rewrites, bootstrap: Bootstrap) -> pl.DataFrame:
    """Wrong - correct by layer, and how many samples cross over there through each component."""
    frames = []
    for task, rows in by_task(found.localised, found.tasks):
        counts = {
            f"crossovers_{name}": np.bincount(
                rows.filter(culprit=name)["crossover"].to_numpy(), minlength=found.n_layers
            )
            for name in _COMPONENTS
        }
        steps = steps_by_layer(rows, found.n_layers, found.late_start, bootstrap)
        frames.append(labelled(steps.with_columns(**counts), task=task))
    return pl.concat(frames)


def rewrite_ablation(found: Rewrites, bootstrap: Bootstrap) -> pl.DataFrame:
    """Attention's rate and shams, and then the MLP's in the columns that start with `mlp_`."""
    # Older rows lack `culprit`, and are all of true answers.
    culprits = found.localised.select("task", "id", true_culprit="culprit")
    rows = found.ablations.join(culprits, on=["task", "id"], how="left", maintain_order="left")
    culprit = pl.coalesce(rows.select("^culprit$", "true_culprit").columns)
    # The first third of the late segment is Table 23's "Layer 22/23" when L = 28.
    onset_end = found.late_start + math.ceil((found.n_layers - found.late_start) / 3)
    subsets = {
        "all": pl.lit(True),
        "attention_culprit": culprit == "attention",
        "late_onset": pl.col("layer").is_between(found.late_start, onset_end, closed="left"),
    }
    given = found.tasks, ("subset", subsets), ATTENTION_ABLATION.conditions
    table = effect_table(rows, *given, (*ATTENTION_ABLATION.shams, "mlp"), bootstrap)
    mlp = effect_table(MLP_ABLATION.claimed(rows), *given, MLP_ABLATION.shams, bootstrap)
    mlp = mlp.select(mlp.columns[mlp.columns.index("rate_low") :]).drop("none_rate")
    return table.drop("offset", "mode", "alpha").hstack(mlp.select(pl.all().name.prefix("mlp_")))


def rewrite_families(
    summary: pl.DataFrame, families: Mapping[str, str], gate: float
) -> pl.DataFrame:
    """Table 24 from `rewrite_summary` of all models. A family's models count equally."""
    trusted = (pl.col("gate") >= gate) & pl.col("late_attention").is_not_null()
    shares = pl.col("late_attention").filter(trusted)
    lowest, highest = pl.col("lowest"), pl.col("highest")
    models = summary.filter(task=POOLED).with_columns(
        family=pl.col("model").replace_strict(families)
    )
    grouped = models.group_by("family", maintain_order=True).agg(
        n_models=pl.len(),
        n_trusted=trusted.sum(),
        n_late=pl.col("n_late").filter(trusted).sum(),
        late_attention=shares.mean(),
        lowest=shares.min(),
        highest=shares.max(),
        note=pl.col("note").drop_nulls().first(),
    )
    verdict = (
        pl.when(lowest > 0.5)
        .then(pl.lit("attention"))
        .when(highest < 0.5)
        .then(pl.lit("mlp"))
        .when(pl.col("n_trusted") > 0)
        .then(pl.lit("mixed"))
    )
    return grouped.select(pl.exclude("note"), verdict.alias("verdict"), "note")
