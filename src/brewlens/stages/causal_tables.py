"""The tables of the causal experiments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypedDict

import polars as pl

from brewlens.analysis.causal import rescue, rewrite, sparsity, twins
from brewlens.analysis.causal.skipped import skipped_tasks, with_reasons
from brewlens.analysis.columns import labelled, noted
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal.catalogue import INJECTIONS
from brewlens.causal.injections.paper import PATCHING
from brewlens.core.settings import (
    ForModels,
    Grids,
    RewriteSettings,
    Settings,
    StatisticsSettings,
    Tasks,
    TwinSettings,
)
from brewlens.outcomes.groups import logged_groups
from brewlens.stages.stage import OR_NO_CSD, Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.lens_files import read_lens
from brewlens.storage.results import Results

_REWRITES = {
    "rewrite_summary": rewrite.rewrite_summary,
    "rewrite_by_layer": rewrite.rewrite_by_layer,
    "rewrite_ablation": rewrite.rewrite_ablation,
}
_Parts = Iterator[tuple[str, pl.DataFrame]]


class _Resampled(Tasks):
    statistics: StatisticsSettings


class _Injected(ForModels, Grids):
    pass


class _InjectionSettings(_Resampled):
    causal: _Injected


class _SparsitySettings(_Resampled):
    causal: ForModels


class _Twinned(ForModels):
    twins: TwinSettings
    late_depth: float


class _TwinSettings(_Resampled):
    causal: _Twinned


class _Rewritten(TypedDict):
    rewrite: RewriteSettings
    late_depth: float


class _RewriteSettings(_Resampled):
    causal: _Rewritten
    family_of: dict[str, str]


def intervention_tables(results: Results, settings: _InjectionSettings) -> Frames:
    given = settings["tasks"], settings["causal"], Bootstrap.of(settings["statistics"])

    def of(model: str) -> _Parts:
        skipped = skipped_tasks(results, model, settings["tasks"])
        for injection in INJECTIONS:
            rows = results.read(layout.TRIALS, model=model, experiment=injection.name)
            table = rescue.rescue_table(injection, rows, *given)
            yield injection.table, with_reasons(table, skipped)
            if injection is PATCHING:
                yield _JUMP.name, with_reasons(rescue.patching_jump(rows, *given), skipped)

    return _stacked((model, of(model)) for model in settings["causal"]["models"])


def sparsity_tables(results: Results, settings: _SparsitySettings) -> Frames:
    statistics = settings["statistics"]

    def of(model: str) -> _Parts:
        for task in settings["tasks"]:
            labels = results.read(layout.LABELS, model=model, task=task)
            stored = results.file(layout.SPARSITY, model=model, task=task)
            _, (hoyer,) = read_lens(stored, ["hoyer"], labels["id"])
            curves = sparsity.sparsity_by_layer(labels, hoyer, Bootstrap.of(statistics))
            scored = labels.select("id").join(
                results.examples(task), on="id", maintain_order="left"
            )
            groups = logged_groups(results.task(task), scored)
            summary = sparsity.sparsity_summary(
                labels, hoyer, groups, statistics["permutations"], statistics["seed"]
            )
            yield "sparsity_by_layer", labelled(curves, task=task)
            yield "sparsity_summary", labelled(summary, task=task)

    return _stacked((model, of(model)) for model in settings["causal"]["models"])


def twin_tables(results: Results, settings: _TwinSettings) -> Frames:
    causal = settings["causal"]
    given = causal["twins"], causal["late_depth"], Bootstrap.of(settings["statistics"])

    def of(model: str) -> _Parts:
        stored = results.provenance(layout.TWIN_GAPS, model=model)
        gaps = results.read(layout.TWIN_GAPS, model=model)
        transplant = results.read(layout.TRANSPLANT, model=model)
        made = twins.twin_tables(gaps, transplant, stored["models"][model]["n_layers"], *given)
        return ((name, noted(frame, stored["note"])) for name, frame in made.items())

    return _stacked((model, of(model)) for model in settings["causal"]["models"])


def rewrite_tables(results: Results, settings: _RewriteSettings) -> Frames:
    causal, bootstrap = settings["causal"], Bootstrap.of(settings["statistics"])

    def of(model: str) -> _Parts:
        found = rewrite.read_rewrites(results, model, settings["tasks"], causal["late_depth"])
        skipped = skipped_tasks(results, model, settings["tasks"])
        for name, make in _REWRITES.items():
            yield name, with_reasons(make(found, bootstrap), skipped, found.note)

    made = _stacked((model, of(model)) for model in causal["rewrite"]["models"])
    made["rewrite_families"] = rewrite.rewrite_families(
        made["rewrite_summary"], settings["family_of"], causal["rewrite"]["gate"]
    )
    return made


def _stacked(models: Iterable[tuple[str, _Parts]]) -> Frames:
    """Each table with the rows of every model."""
    tables = defaultdict(list)
    for model, parts in models:
        for name, frame in parts:
            tables[name].append(labelled(frame, model=model))
    return {name: pl.concat(frames) for name, frames in tables.items()}


def _intervened(settings: Settings) -> object:
    return settings["causal"]["models"]


_JUMP = Table(
    "patching_jump",
    Section.CAUSAL,
    "Patching, the jump at FJC",
    [22],
    f"{PATCHING.why_empty}, {OR_NO_CSD}.",
)
INTERVENTION_TABLES = Stage(
    intervention_tables,
    _InjectionSettings,
    [
        *(
            Table(
                each.table,
                Section.CAUSAL,
                each.table_title,
                each.paper,
                f"{each.why_empty}, {OR_NO_CSD}.",
            )
            for each in INJECTIONS
        ),
        _JUMP,
    ],
    applies=_intervened,
)
SPARSITY_TABLES = Stage(
    sparsity_tables,
    _SparsitySettings,
    [
        Table("sparsity_by_layer", Section.CAUSAL, "Sparsity by layer"),
        Table("sparsity_summary", Section.CAUSAL, "Sparsity", [20]),
    ],
    applies=_intervened,
)
_NO_TWINS = (
    "No pair of loop twins qualified, or this architecture's blocks cannot be taken apart. The "
    "table twin_summary says which."
)
TWIN_TABLES = Stage(
    twin_tables,
    _TwinSettings,
    [
        Table("twin_summary", Section.CAUSAL, "Loop twins"),
        Table("twin_by_layer", Section.CAUSAL, "Loop twins by layer", [], _NO_TWINS),
        Table("twin_transplant", Section.CAUSAL, "Loop twins, transplant", [25], _NO_TWINS),
        Table("twin_flips", Section.CAUSAL, "Loop twins, flips", [], _NO_TWINS),
    ],
    applies=lambda settings: _intervened(settings) and settings["twins"],
)
_NO_REWRITE = (
    "No Overprocessed sample put out another answer, or this architecture's blocks cannot be "
    "taken apart. The table rewrite_summary says which."
)
REWRITE_TABLES = Stage(
    rewrite_tables,
    _RewriteSettings,
    [
        Table("rewrite_summary", Section.CAUSAL, "Rewrite"),
        Table("rewrite_by_layer", Section.CAUSAL, "Rewrite by layer", [], _NO_REWRITE),
        Table(
            "rewrite_ablation", Section.CAUSAL, "Rewrite, directional ablation", [23], _NO_REWRITE
        ),
        Table(
            "rewrite_families",
            Section.CAUSAL,
            "Rewrite by family",
            [24],
            "No model passed the gate with a late crossover. See the table rewrite_summary.",
        ),
    ],
    applies=lambda settings: settings["causal"]["rewrite"]["models"],
)
