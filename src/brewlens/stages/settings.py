"""From a checked config to the settings that stages read."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar, cast

from brewlens.core.config import task_names
from brewlens.core.cue_tasks import COMPOSED_VARIABLES
from brewlens.core.errors import BrewlensError
from brewlens.core.settings import (
    Config,
    Declaration,
    Described,
    ForModels,
    Loading,
    Settings,
    Variables,
    sliced,
)

_Section = TypeVar("_Section", bound=ForModels)


def resolved(config: Config) -> Settings:
    """The config with each choice of models or tasks as names, and what follows from them."""
    entries, tasks, datasets = config["models"], task_names(config), config["datasets"]
    models = [entry["name"] for entry in entries]
    anchor = config["anchor"] or models[0]

    def chosen(key: str, section: _Section) -> _Section:
        names = _chosen(f"{key}.models", section["models"], models, anchor)
        return cast(_Section, {**section, "models": names})

    causal = chosen("causal", config["causal"])
    rewrite = causal["rewrite"].copy()
    if rewrite["models"] == "auto":
        rewrite["models"] = "all" if causal["models"] else []
    causal["rewrite"] = chosen("causal.rewrite", rewrite)
    return {
        **config,
        "models": models,
        "anchor": anchor,
        "tasks": tasks,
        "causal": causal,
        "counterfactuals": chosen("counterfactuals", config["counterfactuals"]),
        "variables": chosen("variables", config["variables"]),
        "circuits": chosen("circuits", config["circuits"]),
        "convergence": {**config["convergence"], "task": _training_task(config, tasks)},
        "described": [{**sliced(entry, Described), "id": _shown(entry["id"])} for entry in entries],
        "loading": {entry["name"]: sliced(entry, Loading) for entry in entries},
        "family_of": {
            entry["name"]: entry["family"] or entry["name"]
            for entry in entries
            if entry["name"] in causal["rewrite"]["models"]
        },
        "extra_models": [
            {"name": entry["name"], "id": _shown(entry["id"])}
            for entry in config["cruxeval"]["extra_models"]
        ],
        "families": config["tasks"] + [e["name"] for e in datasets if e["task"] == e["name"]],
        "generated": config["tasks"] + [entry["name"] for entry in config["generators"]],
        # The code in a user's data file is never run.
        "executable": [task for task in tasks if all(task != e["name"] for e in datasets)],
        "reasoning": [entry["name"] for entry in datasets if entry.get("reasoning")],
        "declared": _declared(config, tasks),
        "twins": {"loop", "loop_unrolled"} <= set(config["tasks"]),
    }


def variables_of(settings: Settings, task: str) -> Variables:
    return next(sliced(each, Variables) for each in settings["declared"] if each["name"] == task)


def met_needs(settings: Settings) -> list[str]:
    """What a run has, of all that a table or figure of the paper may take."""
    described, causal = settings["described"], settings["causal"]
    sized = {(m["family"], m["size"]) for m in described if m["family"] and m["size"]}
    needs = {
        "models": len(described) > 1,
        "series": len({family for family, _ in sized}) < len(sized),
        "pair": any(model["base"] for model in described),
        "twins": settings["twins"],
        "causal": causal["models"],
        "rewrite": causal["rewrite"]["models"],
        "convergence": settings["convergence"]["epochs"],
        "cruxeval": settings["cruxeval"]["enabled"],
    }
    return [need for need, met in needs.items() if met] + settings["families"]


def _declared(config: Config, tasks: list[str]) -> list[Declaration]:
    given = config["variables"]["declared"]
    named = [entry["name"] for entry in given]
    if bad := [task for task in named if task not in tasks or named.count(task) > 1]:
        raise BrewlensError(
            f"variables.declared: '{bad[0]}' must be one of the tasks ({', '.join(tasks)}), and be "
            "declared once"
        )
    built_in = [COMPOSED_VARIABLES] * (COMPOSED_VARIABLES["name"] in config["tasks"])
    return list({entry["name"]: entry for entry in [*built_in, *given]}.values())


def _chosen(key: str, choice: str | Sequence[str], models: list[str], anchor: str) -> list[str]:
    if isinstance(choice, str):
        return list(models) if choice == "all" else [anchor]
    if unknown := [name for name in choice if name not in models]:
        raise BrewlensError(f"{key}: '{unknown[0]}' is not among the models ({', '.join(models)})")
    return list(choice)


def _training_task(config: Config, tasks: list[str]) -> str:
    task = config["convergence"]["task"] or ("computing" if "computing" in tasks else tasks[0])
    if task not in tasks:
        raise BrewlensError(
            f"convergence.task: '{task}' is not among the tasks ({', '.join(tasks)})"
        )
    return task


def _shown(model_id: str) -> str:
    """A report gets passed on, so it names a model's folder without saying where that is."""
    path = Path(model_id)
    return path.name if path.is_absolute() else model_id
