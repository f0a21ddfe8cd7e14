"""Which stage makes which result of a study, and what a study needs to have for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from brewlens.stages.types import Frames, Settings
from brewlens.storage import layout


@dataclass(frozen=True)
class Recipe:
    #: MODULE.FUNCTION under `stages`. It is imported when needed, which can take seconds.
    stage: str
    #: Paths in `layout`, and names of tables.
    makes: tuple[str, ...]
    #: The stage's own settings, from the study's. They go into the provenance.
    settings: Callable[[Settings], Mapping[str, Any]] = lambda settings: settings
    #: Of `stages.settings.met_needs`.
    needs: tuple[str, ...] = ()

    @property
    def function(self) -> Callable[..., Frames]:
        module, name = self.stage.split(".")
        found: Callable[..., Frames] = getattr(import_module(f"brewlens.stages.{module}"), name)
        return found


def _on_causal_models(settings: Settings) -> Settings:
    return {**settings, "models": settings["causal"]["models"]}


def _with_compared(settings: Settings) -> Settings:
    causal = ["skipping_rescue", "reinjection_rescue", "patching_flips", "patching_jump"]
    compared = ["model_comparison", *causal * bool(settings["causal"]["models"])]
    return {**settings, "compared": [*compared, "detection_auc", "detection_lenses"]}


def _training(settings: Settings) -> Settings:
    probe = {key: settings["probe"][key] for key in ("C", "standardise", "residual_class")}
    return probe | {
        "epochs": settings["convergence"]["epochs"],
        "seed": settings["evaluation"]["seed"],
    }


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


RECIPES = (
    Recipe("folds.folds", (layout.FOLDS,), lambda s: s["evaluation"]),
    Recipe("csd.csd", (layout.CSD,), lambda s: {"residual_class": s["csd"]["residual_class"]}),
    Recipe("probe_training.probe_training", (layout.PROBE_TRAINING,), _training),
    Recipe("outcomes.label_outcomes", (layout.LABELS,), lambda s: s["outcomes"]),
    Recipe("sparsity.sparsity", (layout.SPARSITY,), lambda _: {}),
    Recipe("outcomes.outcomes", (layout.OUTCOMES,)),
    Recipe("baselines.baselines", (layout.BASELINES,)),
    Recipe(
        "benchmark_statistics.benchmark_statistics",
        _names("benchmark_summary benchmark_configs answer_distribution answer_association"),
    ),
    Recipe(
        "probe_tables.probe_tables",
        _names("lens_accuracy probe_summary probe_controls probe_convergence"),
    ),
    Recipe(
        "outcome_statistics.outcome_statistics",
        (
            layout.STATISTICS,
            *_names("outcome_shares onsets stable_onsets fjc_null outcomes_by_overlap"),
            *_names("difficulty difficulty_ranges"),
        ),
    ),
    Recipe(
        "outcome_checks.outcome_checks",
        _names(
            "threshold_sweeps threshold_spreads identity_check "
            "unexpected_by_difficulty unexpected_by_literal unexpected_by_lenses"
        ),
    ),
    Recipe(
        "detection.detection",
        (
            layout.DETECTION,
            *_names("detection_signals detection_features detection_auc detection_nulls"),
            *_names("detection_thresholds detection_rule detection_accuracy detection_lenses"),
        ),
    ),
    Recipe(
        "causal_tables.intervention_tables",
        _names("patching_flips patching_jump skipping_rescue reinjection_rescue"),
        _on_causal_models,
        needs=("causal",),
    ),
    Recipe(
        "causal_tables.sparsity_tables",
        _names("sparsity_by_layer sparsity_summary"),
        _on_causal_models,
        needs=("causal",),
    ),
    Recipe(
        "causal_tables.twin_tables",
        _names("twin_summary twin_by_layer twin_transplant twin_flips"),
        _on_causal_models,
        needs=("causal", "twins"),
    ),
    Recipe(
        "causal_tables.rewrite_tables",
        _names("rewrite_summary rewrite_by_layer rewrite_ablation rewrite_families"),
        lambda s: {**s, "models": s["causal"]["rewrite"]["models"]},
        needs=("rewrite",),
    ),
    Recipe("findings.findings", _names("findings lens_onsets lens_bands")),
    Recipe("readouts.readouts", ("readouts",)),
    Recipe("reasoning_table.reasoning_table", ("reasoning",), needs=("reasoning",)),
    Recipe("tuned_lens_kl.tuned_lens_kl", ("tuned_lens_kl",), needs=("tuned_lens",)),
    Recipe(
        "handover_tables.handover_tables",
        _names("handover_summary handover_samples handover_map handover_heads"),
        lambda s: {**s, "models": s["counterfactuals"]["models"]},
        needs=("handover",),
    ),
    Recipe(
        "circuit_tables.circuit_tables",
        _names("circuit_findings circuit_edges circuit_faithfulness"),
        lambda s: {**s, "models": s["circuits"]["models"]},
        needs=("circuits",),
    ),
    Recipe(
        "model_comparison.model_comparison",
        _names("models model_comparison base_differences model_correlations no_brewing_scaling"),
    ),
    Recipe(
        "against_paper.against_paper", _names("against_paper published_context"), _with_compared
    ),
)
RECIPE_OF = {made: recipe for recipe in RECIPES for made in recipe.makes}
#: The tables that change when a study gains its interventions.
AFTER_INTERVENTIONS = _names("against_paper published_context findings lens_onsets lens_bands")
