"""Coin flips in the formats of the causal experiments, for every eligible simulated sample."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brewlens.causal import ablation, rewrite, scoring, twins
from brewlens.causal.injections.paper import PATCHING, REINJECTION, SKIPPING
from brewlens.causal.trials import Condition
from brewlens.core.settings import CausalSettings
from brewlens.storage import parquet
from brewlens.storage.lens_files import lens_frame, list_column

RNG = np.random.default_rng(0)
col = pl.col


def write_interventions(results: Path, model: str, settings: CausalSettings) -> None:
    """Patching, skipping, re-injection, sparsity and the loop twins."""
    for labels, provenance, folder in _tasks(results, model):
        n_layers = labels["n_layers"][0]
        of_fjc = col("fjc") + col("offset")
        for injection, samples, layer in (
            (PATCHING, col("fjc").is_not_null(), of_fjc),
            (SKIPPING, col("fjc").is_not_null(), of_fjc.fill_null(n_layers - 1)),
            (
                REINJECTION,
                col("outcome").is_in(["unresolved", "resolved"]),
                n_layers + col("offset"),
            ),
        ):
            arms = ["random_donor", "scale_only", "selection", "selection_donor"]
            rows = _trials(labels.filter(samples), injection.conditions(settings), arms, layer)
            rows = rows.filter(
                col("layer").is_between(0, n_layers - 1),
                col("arm").ne("scale_only") | col("mode").eq("blend"),
            )
            parquet.write(rows, folder / f"{injection.name}.parquet", provenance)
        hoyer = RNG.beta(20, 30, (labels.height, n_layers)).astype(np.float32)
        parquet.write(
            lens_frame(labels["id"], hoyer=hoyer), folder / "sparsity.parquet", provenance
        )
        if folder.name == "loop_unrolled":
            pairs = labels.filter(col("config").str.starts_with("dual_var"))
            gaps = pairs.with_columns(*_curves(pairs), twin="id", reconstruction_error=0.0)
            gaps = gaps.select(twins.SCHEMA.names())
            parquet.write(gaps, folder.with_name("twin_gaps.parquet"), provenance)
            spans, arms = (
                list(twins.conditions(settings["twins"], n_layers)),
                ["attention", "random_donor"],
            )
            rows = _trials(pairs, spans, arms, col("n_layers") - 2)
            parquet.write(rows, folder.with_name("transplant.parquet"), provenance)


def write_rewrites(results: Path, model: str) -> None:
    for labels, provenance, folder in _tasks(results, model):
        lost = labels.filter(outcome="overprocessed", output=col("answer_output"))
        lost = lost.with_columns(
            *_curves(lost),
            lens_agrees=True,
            crossover=col("n_layers") - RNG.integers(1, 8, lost.height),
            culprit=RNG.choice(["attention", "mlp"], lost.height),
            reconstruction_error=0.0,
        )
        rows = lost.select(rewrite.SCHEMA.names()).cast(rewrite.SCHEMA)
        parquet.write(rows, folder / "rewrite.parquet", provenance)
        shams = ["random_direction", "random_donor", "selection", "selection_donor"]
        arms = ["mlp", *shams, *(f"mlp_{sham}" for sham in shams)]
        rows = _trials(lost, [ablation.AT_CROSSOVER, ablation.ONWARDS], arms, col("crossover"))
        parquet.write(rows, folder / "ablation.parquet", provenance)


def _tasks(results: Path, model: str) -> Iterator[tuple[pl.DataFrame, dict[str, Any], Path]]:
    for path in sorted((results / "outcomes" / model).glob("*.parquet")):
        provenance = parquet.provenance(path) | {"note": None}
        yield parquet.read(path), provenance, results / "causal" / model / path.stem


def _curves(samples: pl.DataFrame) -> list[pl.Series]:
    shape = 2, samples.height, samples["n_layers"].max() or 0
    attention, mlp = RNG.normal(0.02, 0.3, shape).astype(np.float32)
    curves = {"gap": (attention + mlp).cumsum(axis=1), "attention": attention, "mlp": mlp}
    return [list_column(name, values) for name, values in curves.items()]


def _trials(
    samples: pl.DataFrame, conditions: Sequence[Condition], shams: Sequence[str], layer: pl.Expr
) -> pl.DataFrame:
    arms = pl.DataFrame({"arm": ["treatment", "none", *shams]})
    described = pl.DataFrame(map(asdict, conditions)).cast({"offset": pl.Int64})
    rows = samples.join(described, how="cross").join(arms, how="cross")
    right = RNG.random(rows.height) < np.where(rows["arm"] == "treatment", 0.4, 0.1)
    rows = rows.with_columns(
        **dict.fromkeys(["correct", "correct_answers", "correct_vocabulary"], pl.Series(right)),
        layer=layer,
        source_layer="fpcl",
        donor=None,
        scored_answer="answer",
        scored_outcome="outcome",
        prediction=pl.when(pl.Series(right)).then("answer").otherwise("output"),
        answer_logit=RNG.normal(right),
    )
    return rows.select(scoring.SCHEMA.names()).cast(scoring.SCHEMA)
