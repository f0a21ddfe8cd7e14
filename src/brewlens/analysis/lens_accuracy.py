"""How often each lens is right, and the probe beside its controls (D.1.2, D.1.4).

Intervals resample programs, which for distinct programs is the per-sample bootstrap.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from brewlens.analysis.columns import with_ends
from brewlens.analysis.intervals import Bootstrap, divide
from brewlens.core.arrays import Doubles
from brewlens.core.task import POOLED
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.details import first_token_right
from brewlens.outcomes.trajectories import LENSES, Trajectories, read_trajectories
from brewlens.storage import layout
from brewlens.storage.results import Results

BASELINES = ("majority", "ngram")
#: D.1.4 calls this share of the depth early.
EARLY_DEPTH = 0.15


@dataclass(frozen=True)
class ProbedTask:
    """One model on one task, with what its controls need."""

    traced: Trajectories
    #: Per sample: `seen`, `fpcl`, and the answer of each baseline.
    controls: pl.DataFrame
    #: The rows of probe_fits.parquet.
    fits: pl.DataFrame

    def right(self, lens: str) -> Doubles:
        """[n, L]: 1 or 0, and NaN where the lens says nothing."""
        probs = getattr(self.traced, lens) if lens in LENSES else self.traced.optional[lens]
        right = probs.argmax(axis=2) == self.traced.labels[:, None]
        return np.where(np.isnan(probs[..., 0]), np.nan, right)

    def baseline_right(self, name: str) -> Doubles:
        right = self.controls[name].eq_missing(self.traced.samples["answer"]).to_numpy()
        trained = (
            name == "majority" or "classes" not in self.controls or self.controls["classes"][0]
        )
        return np.where(trained, right, np.nan)


def accuracy_tables(
    results: Results, models: Sequence[str], tasks: Sequence[str], bootstrap: Bootstrap
) -> dict[str, pl.DataFrame]:
    """The tables `lens_accuracy`, `probe_summary`, `probe_controls` and `probe_convergence`."""
    baselines = results.read(layout.BASELINES)
    parts = []
    for model in models:
        for task in tasks:
            probed = _read(results, model, task, baselines)
            layers = by_layer(probed, bootstrap)
            made = {
                "lens_accuracy": layers,
                "probe_summary": summary(probed, layers),
                "probe_controls": against_baselines(probed, bootstrap),
                "probe_convergence": convergence(probed.fits),
            }
            keys = pl.lit(model).alias("model"), pl.lit(task).alias("task")
            note = pl.lit(probed.traced.no_probe, pl.String).alias("note")
            parts.append({name: rows.select(*keys, pl.all(), note) for name, rows in made.items()})
    joined = {
        name: pl.concat((part[name] for part in parts), how="diagonal").fill_nan(None)
        for name in parts[0]
    }
    return joined | {"probe_summary": _with_means(joined["probe_summary"])}


def by_layer(probed: ProbedTask, bootstrap: Bootstrap) -> pl.DataFrame:
    traced, seen = probed.traced, probed.controls["seen"].to_numpy()
    n, layers = len(seen), np.arange(traced.n_layers)
    right = np.concatenate([probed.right(lens) for lens in LENSES], axis=1)
    estimate = np.reshape(bootstrap.mean(right, traced.samples["program"]), (3, len(LENSES), -1))
    columns: dict[str, Any] = {"layer": layers, "depth": layers / len(layers), "n": n}
    for lens, values in zip(LENSES, estimate.swapaxes(0, 1), strict=True):
        columns |= with_ends(lens, values)
    for name, rows in (("seen", seen), ("unseen", ~seen)):
        columns[f"probe_{name}"] = divide(right[rows, : len(layers)].sum(axis=0), rows.sum())
    hits = probed.fits["shuffled_correct"].cast(pl.Float64).to_numpy()
    shuffled = np.nan if traced.no_probe else np.bincount(probed.fits["layer"], hits) / n
    columns |= {
        "probe_confidence": traced.probe[np.arange(n), :, traced.labels].mean(0, dtype=float),
        "shuffled": shuffled,
        "selectivity": columns["probe"] - shuffled,
        **{name: probed.baseline_right(name).mean() for name in BASELINES},
        "chance": traced.task.chance(traced.samples),
    }
    return pl.DataFrame(columns | dict(_further(probed, bootstrap))).fill_nan(None)


def _further(probed: ProbedTask, bootstrap: Bootstrap) -> Iterator[tuple[str, Any]]:
    """The columns that only some runs have: optional lenses, first tokens and open answers."""
    traced, programs = probed.traced, probed.traced.samples["program"]
    for lens in traced.optional:
        yield from with_ends(lens, bootstrap.mean(probed.right(lens), programs)).items()
    for lens, details in traced.details.items():
        if not (known := ~np.isnan(traced.lenses[lens][:, 0, 0])).any():
            continue
        first = first_token_right(details, traced.labels)[known]
        estimate = bootstrap.mean(first, programs.filter(known))
        yield from with_ends(f"{lens}_first_token", estimate).items()
        if "rank" in details:
            yield f"{lens}_rank", np.median(details["rank"][known].astype(float), axis=0)
            yield f"{lens}_log_prob", details["log_prob"][known].mean(axis=0, dtype=float)


def summary(probed: ProbedTask, layers: pl.DataFrame) -> pl.DataFrame:
    """The best layer, the early layers, and the layer nearest to the mean FPCL."""
    best = pl.col("probe").arg_max()
    early = math.ceil(round(EARLY_DEPTH * layers.height, 9))
    fpcl = pl.lit(probed.controls["fpcl"].mean(), pl.Float64)
    at_fpcl = pl.col("layer") == fpcl.round()
    return layers.select(
        n=pl.first("n").cast(pl.Int64),
        best_layer=best.cast(pl.Int64),
        best_accuracy=pl.col("probe").get(best),
        best_low=pl.col("probe_low").get(best),
        best_high=pl.col("probe_high").get(best),
        shuffled_best_accuracy=pl.max("shuffled"),
        selectivity=pl.col("selectivity").get(best),
        mean_accuracy=pl.mean("probe"),
        early_accuracy=pl.col("probe").head(early).mean(),
        early_shuffled_accuracy=pl.col("shuffled").head(early).mean(),
        early_confidence=pl.col("probe_confidence").head(early).mean(),
        mean_fpcl=fpcl,
        accuracy_at_fpcl=pl.col("probe").filter(at_fpcl).mean(),
        confidence_at_fpcl=pl.col("probe_confidence").filter(at_fpcl).mean(),
        **{name: pl.first(name) for name in (*BASELINES, "chance")},
    )


def against_baselines(probed: ProbedTask, bootstrap: Bootstrap) -> pl.DataFrame:
    """The probe at its best layer, each baseline, and their paired difference."""
    right, seen = probed.right("probe"), probed.controls["seen"].to_numpy()
    best = int(right.mean(axis=0).argmax())
    scores = {"probe": right[:, best]}
    for name in BASELINES:
        scores[name] = probed.baseline_right(name)
        scores[f"vs_{name}"] = scores["probe"] - scores[name]
    subsets = {"all": np.ones_like(seen), "seen": seen, "unseen": ~seen}
    values = np.column_stack(list(scores.values()))
    programs = probed.traced.samples["program"].to_numpy()
    rows = []
    for subset, chosen in subsets.items():
        estimate = np.full((3, len(scores)), np.nan)
        if chosen.any():
            estimate[:] = bootstrap.mean(values[chosen], programs[chosen])
        row = {"programs": subset, "n": int(chosen.sum()), "layer": best}
        for name, numbers in zip(scores, estimate.T.tolist(), strict=True):
            row |= with_ends(name, numbers)
        rows.append(row)
    frame = pl.DataFrame(rows)
    return frame.with_columns(layer=pl.lit(None, pl.Int64)) if probed.traced.no_probe else frame


def convergence(fits: pl.DataFrame) -> pl.DataFrame:
    failed = pl.col("layer").filter(~pl.col("converged")).unique().sort()
    return fits.select(
        fits=pl.len().cast(pl.Int64),
        not_converged=(~pl.col("converged")).sum().cast(pl.Int64),
        layers_not_converged=failed.cast(pl.String).str.join(" "),
        median_iterations=pl.median("iterations"),
        most_iterations=pl.max("iterations").cast(pl.Int64),
        shuffled_not_converged=pl.when(pl.col("shuffled_converged").count() > 0).then(
            (~pl.col("shuffled_converged")).sum().cast(pl.Int64)
        ),
    )


def _read(results: Results, model: str, task: str, baselines: pl.DataFrame) -> ProbedTask:
    traced = read_trajectories(results, model, task, lenses=LENS_NAMES)
    controls = traced.samples.select("id")
    for other in (
        results.read(layout.FOLDS, ["id", "seen"], task=task),
        results.read(layout.LABELS, ["id", "fpcl"], model=model, task=task),
        baselines.filter(pl.col("task") == task).drop("task"),
    ):
        controls = controls.join(other, on="id", maintain_order="left")
    fits = results.read(layout.PROBE_FITS, model=model, task=task)
    return ProbedTask(traced, controls, fits)


def _with_means(frame: pl.DataFrame) -> pl.DataFrame:
    """Add unweighted means over tasks, models and both. Layers and intervals do not average."""
    numbers = pl.exclude(
        "model", "task", "n", "best_layer", "best_low", "best_high", "mean_fpcl", "note"
    )
    pooled = [
        frame.with_columns(pl.lit(POOLED).alias(key) for key in over)
        .group_by("model", "task", maintain_order=True)
        .agg(pl.sum("n"), numbers.mean())
        for over in (["task"], ["model"], ["model", "task"])
    ]
    return pl.concat([frame, *pooled], how="diagonal")
