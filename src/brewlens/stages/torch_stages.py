"""The descriptions of the stages in `passes`, apart, so that planning a run imports no torch."""

from collections.abc import Callable, Mapping
from typing import Any

from brewlens.causal.catalogue import EXPERIMENTS, INJECTIONS
from brewlens.core.settings import Grids, Settings, SolverSettings, sliced
from brewlens.lenses.catalogue import OPTIONAL_LENSES
from brewlens.stages.settings import variables_of
from brewlens.stages.stage import PartStage, Pass, deferred, no_settings
from brewlens.storage import layout

_Names = Mapping[str, str]


def _in_passes(address: str) -> Callable[..., Any]:
    """The function MODULE:FUNCTION of `passes`, imported when it is called."""
    return deferred(f"brewlens.stages.passes.{address}")


def _keys(section: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: section[key] for key in keys}


def _fitting(settings: Settings, names: _Names) -> dict[str, Any]:
    device = settings["loading"][names["model"]]["device"]
    return {"seed": settings["evaluation"]["seed"], "device": device}


def _training(settings: Settings, names: _Names) -> dict[str, Any]:
    probe = _keys(settings["probe"], "C", "standardise", "residual_class")
    return probe | _fitting(settings, names) | {"epochs": settings["convergence"]["epochs"]}


def _experiments(settings: Settings, names: _Names) -> dict[str, Any]:
    """The settings that this model's experiments read, so that no other change reruns them."""
    causal, experiments = settings["causal"], []
    own = _keys(causal, "all_eligible", "max_samples", "seed")
    if names["model"] in causal["models"]:
        own |= {"max_controls": causal["max_controls"], **sliced(causal, Grids)}
        experiments += [injection.name for injection in INJECTIONS]
    if names["model"] in causal["rewrite"]["models"]:
        experiments.append("rewrite")
    return own | {"experiments": experiments, "outcomes": settings["outcomes"]}


def _handover(settings: Settings, _: _Names) -> dict[str, Any]:
    own = _keys(settings["counterfactuals"], "max_samples", "max_redrawn", "seed", "map", "heads")
    return own | {
        "all_eligible": settings["causal"]["all_eligible"],
        "tasks": settings["tasks"],
        "target": settings["csd"]["target"],
    }


def _circuits(settings: Settings, _: _Names) -> dict[str, Any]:
    own = _keys(settings["circuits"], "max_pairs", "size", "held_out", "seed")
    return own | {"tasks": settings["tasks"]}


def _variables(settings: Settings, names: _Names) -> dict[str, Any]:
    return {
        **variables_of(settings, names["task"]),
        **_keys(settings["variables"], "layer_step", "max_rows", "patch"),
        **_keys(settings["evaluation"], "folds", "seed"),
        "probe": sliced(settings["probe"], SolverSettings),
    }


REASON = Pass(_in_passes("reason:reason"), no_settings, {"reasoning": layout.REASONING})
CAPTURE = Pass(
    _in_passes("capture:capture"),
    no_settings,
    {"hidden": layout.HIDDEN, "output": layout.OUTPUT, "logit_lens": layout.LOGIT_LENS},
)
DECODE = Pass(
    _in_passes("decode:decode"),
    lambda settings, _: _keys(settings["csd"], "target", "scored_only"),
    {"decoded": layout.DECODED},
)
LENS_PASSES = [
    Pass(deferred(f"{lens.module}:{lens.name}"), no_settings, {lens.name: lens.path})
    for lens in OPTIONAL_LENSES
]
PROBES = PartStage(
    _in_passes("probes:probes"),
    lambda settings, names: {**settings["probe"], **_fitting(settings, names)},
)
PROBE_TRAINING = PartStage(
    _in_passes("probe_training:probe_training"), _training, [layout.PROBE_TRAINING]
)
INTERVENE = Pass(
    _in_passes("intervene:intervene"),
    _experiments,
    {name: layout.TASK_TRIALS.replace("{experiment}", name) for name in EXPERIMENTS},
)
TWINS = Pass(
    _in_passes("intervene:twins"),
    lambda settings, _: _keys(settings["causal"], "all_eligible", "max_samples", "seed", "twins"),
    {"gaps": layout.TWIN_GAPS, "transplant": layout.TRANSPLANT},
)
HANDOVER = Pass(_in_passes("handover:handover"), _handover, layout.HANDOVER_FILES)
CIRCUITS = Pass(
    _in_passes("circuits:circuits"),
    _circuits,
    {"edges": layout.CIRCUIT_EDGES, "trials": layout.CIRCUIT_TRIALS},
)
VARIABLES = Pass(_in_passes("variables:variables"), _variables, layout.VARIABLE_FILES)
