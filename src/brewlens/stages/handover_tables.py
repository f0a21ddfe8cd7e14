"""The tables of the counterfactual pairs."""

from collections import defaultdict
from itertools import product

import polars as pl

from brewlens.analysis.columns import labelled, noted
from brewlens.analysis.handover import locations, summary
from brewlens.analysis.handover.summary import twin_onsets
from brewlens.analysis.intervals import Bootstrap
from brewlens.benchmark.counterfactuals import twin_counts
from brewlens.core.settings import (
    BootstrapSettings,
    ForModels,
    OutcomeSettings,
    ResidualClass,
    Tasks,
)
from brewlens.outcomes.taxonomy import Criteria
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results

_NO_MAP = "No pair with a hand-over has equal lengths and fits `counterfactuals.map`."
_NO_HALVES = "Fewer than two programs have a hand-over and fit `counterfactuals.heads`."


class _Settings(Tasks):
    counterfactuals: ForModels
    outcomes: OutcomeSettings
    csd: ResidualClass
    statistics: BootstrapSettings


def handover_tables(results: Results, settings: _Settings) -> Frames:
    tables = defaultdict(list)
    for model, task in product(settings["counterfactuals"]["models"], settings["tasks"]):
        for name, frame in _tables(results, settings, model, task).items():
            tables[name].append(labelled(frame, model=model, task=task))
    return {name: pl.concat(frames) for name, frames in tables.items()}


def _tables(results: Results, settings: _Settings, model: str, task: str) -> Frames:
    spec, bootstrap = results.task(task), Bootstrap.of(settings["statistics"])
    stored = results.provenance(layout.HANDOVER, model=model)
    pairs, tokens, heads, redrawn = (
        results.read(layout.HANDOVER_FILES[name], model=model).filter(task=task)
        for name in ("pairs", "map", "heads", "twins")
    )
    onsets = twin_onsets(
        redrawn,
        results.read(layout.FOLDS, task=task),
        results.read(layout.PROBE_WEIGHTS, model=model, task=task),
        spec,
        Criteria(**settings["outcomes"]),
        settings["csd"]["residual_class"],
    )
    labels = results.read(layout.LABELS, model=model, task=task)
    samples = summary.sample_table(pairs, labels, onsets)
    counts = twin_counts(results.examples(task), results.read(layout.COUNTERFACTUALS, task=task))
    overview = summary.summary_table(
        pairs, samples, spec.answers, counts, stored["unequal"][task], bootstrap
    )
    layers = pl.lit(labels["n_layers"][0], pl.Int64).alias("n_layers")
    if skipped := stored.get("skipped", {}).get(task):
        overview = noted(overview, skipped)
    reason = skipped or summary.why_not_located(pairs, spec.answers)
    return {
        "handover_summary": overview.insert_column(overview.columns.index("handover"), layers),
        "handover_samples": samples,
        "handover_map": locations.or_reason(
            locations.map_table(tokens, bootstrap), reason or _NO_MAP
        ),
        "handover_heads": locations.or_reason(
            locations.head_table(heads, bootstrap), reason or stored["no_heads"] or _NO_HALVES
        ),
    }


_NOT_LOCATED = (
    "It takes a task in which the model follows the change, and pairs within the limits under "
    "counterfactuals in the config. See the table handover_summary."
)
HANDOVER_TABLES = Stage(
    handover_tables,
    _Settings,
    [
        Table("handover_summary", Section.CAUSAL, "Counterfactual pairs"),
        Table(
            "handover_samples",
            Section.CAUSAL,
            "Counterfactual pairs, each sample's hand-over",
            why_empty="No sample has a counterfactual. The table handover_summary says why.",
        ),
        Table(
            "handover_map", Section.CAUSAL, "Counterfactual pairs, layer by token", [], _NOT_LOCATED
        ),
        Table("handover_heads", Section.CAUSAL, "Counterfactual pairs, heads", [], _NOT_LOCATED),
    ],
    applies=lambda settings: settings["counterfactuals"]["models"],
)
