"""`Study.intervene`: the causal and counterfactual experiments on a study's stored states."""

from collections.abc import Mapping
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.stages.counterfactuals import counterfactuals
from brewlens.stages.passes.handover import handover
from brewlens.stages.passes.intervene import intervene, twins
from brewlens.stages.interventions import interventions
from brewlens.lenses.rows import disagreement, logit_lens_frame
from brewlens.stages.settings import experiments_of
from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.lens_files import has_single_tokens, matrix
from brewlens.studies.arguments import config_of
from brewlens.studies.held import HeldResults
from brewlens.studies.recipes import AFTER_INTERVENTIONS, RECIPES

_SPOT_CHECKS = 4
#: What the tables of each section of the config need, in the words of `met_needs`.
_NEEDS = {"causal": {"causal", "rewrite"}, "counterfactuals": {"handover"}}


def changed_config(
    config: Mapping[str, Any], changes: Mapping[str, Any], records: Mapping[str, Any]
) -> dict[str, Any]:
    """`config` with the keys that `changes` gives by section, checked by the schemas."""
    sections = {name: _merged(config[name], section) for name, section in changes.items()}
    checked = config_of(records, None, sections)
    return {**config, **{name: checked[name] for name in sections}}


def run(
    results: HeldResults, loaded: Mapping[str, Model], wanted: Settings, only_changed: bool
) -> None:
    """Bring the experiments to the resolved settings `wanted`, or else change nothing."""
    before = results.settings
    sections = [
        name
        for name in _NEEDS
        if not only_changed
        or before[name] != wanted[name]
        or before["causal"]["all_eligible"] != wanted["causal"]["all_eligible"]
    ]
    for key, models in _models(before).items():
        if dropped := [name for name in models if name not in _models(wanted)[key]]:
            raise BrewlensError(
                f"The study holds these experiments on {dropped[0]}, so `{key}.models` must keep "
                "it. Start a new study to leave it out."
            )
    chosen = [names for key, names in _models(wanted).items() if key.split(".")[0] in sections]
    names = [name for name in before["models"] if any(name in models for models in chosen)]
    if lacking := [name for name in names if name not in loaded]:
        raise BrewlensError(f"The study holds no weights of {lacking[0]}. Pass the model.")

    held = dict(results.memory)
    try:
        for name in names:
            _require_same_states(results, loaded[name], name, before["tasks"][0])
            if "causal" in sections and experiments_of(name, wanted["causal"]):
                _run_experiments(results, loaded[name], name, wanted["causal"])
            if "counterfactuals" in sections and name in wanted["counterfactuals"]["models"]:
                _run_handover(results, loaded[name], name, wanted)
    except BaseException:  # After Ctrl-C, too, a study must not mix the rows of two settings.
        results.memory = held
        raise
    results.settings |= {name: wanted[name] for name in _NEEDS}
    needs = set().union(*(_NEEDS[name] for name in sections))
    redone = (table for recipe in RECIPES if needs & set(recipe.needs) for table in recipe.makes)
    for table in (*redone, *AFTER_INTERVENTIONS):
        results.forget(table)


def _merged(section: Any, changes: Any) -> Any:
    if not (isinstance(section, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**section, **{key: _merged(section.get(key), new) for key, new in changes.items()}}


def _models(settings: Settings) -> dict[str, list[str]]:
    """The models of each part of the experiments, by the config key that names them."""
    return {
        "causal": settings["causal"]["models"],
        "causal.rewrite": settings["causal"]["rewrite"]["models"],
        "counterfactuals": settings["counterfactuals"]["models"],
    }


def _run_handover(results: HeldResults, loaded: Model, model: str, wanted: Settings) -> None:
    settings, section = results.settings, wanted["counterfactuals"]
    read = {entry["name"] for entry in settings["datasets"]}
    for task in settings["tasks"]:
        # Twins are checked by execution, and code that comes from a file is never executed. So an
        # opened study keeps the twins that it has, whatever the seed.
        own = {"execute": results.source is None and task not in read, "seed": section["seed"]}
        if not results.has(layout.COUNTERFACTUALS, task=task) or (
            own["execute"]
            and results.provenance(layout.COUNTERFACTUALS, task=task)["settings"] != own
        ):
            results.store("counterfactuals", counterfactuals(results, task, **own), own, task=task)
    own = {key: value for key, value in section.items() if key != "models"}
    own |= {"tasks": settings["tasks"], "target": settings["csd"]["target"]}
    own["all_eligible"] = wanted["causal"]["all_eligible"]
    checkpoint = results.checkpoint("handover", layout.HANDOVER_FILES, own, model=model)
    handover(loaded, results, checkpoint, model=model, **own)


def _run_experiments(results: HeldResults, loaded: Model, model: str, causal: Settings) -> None:
    own = {**causal, "experiments": experiments_of(model, causal)}
    own["outcomes"] = results.settings["outcomes"]
    tasks = results.settings["tasks"]
    for task in tasks:
        outputs = {
            name: layout.TASK_TRIALS.format(model=model, task=task, experiment=name)
            for name in layout.EXPERIMENTS
        }
        checkpoint = results.checkpoint("intervene", outputs, own, model=model)
        intervene(loaded, results, checkpoint, model=model, task=task, **own)
    if model not in causal["models"]:
        return
    results.store("interventions", interventions(results, model, tasks), {}, model=model)
    if results.settings["twins"]:
        outputs = {"gaps": layout.TWIN_GAPS, "transplant": layout.TRANSPLANT}
        checkpoint = results.checkpoint("twins", outputs, causal, model=model)
        twins(loaded, results, checkpoint, model=model, **causal)


def named_models(given: Any, records: Mapping[str, Any]) -> dict[str, Model]:
    """The `given` models, loaded, by the names that they have in a study with these records."""
    if not isinstance(given, Mapping):
        if len(records) > 1:
            raise BrewlensError(f"Pass a dict of models, by their names: {', '.join(records)}.")
        given = dict.fromkeys(records, given)
    if strange := [name for name in given if name not in records]:
        raise BrewlensError(f"'{strange[0]}' is not among the models ({', '.join(records)}).")
    return {name: load(model) for name, model in given.items()}


def _require_same_states(results: HeldResults, loaded: Model, model: str, task: str) -> None:
    """A model in memory may have been trained since, and one given later may be another."""
    stored = results.read(layout.OUTPUT, ["logits"], model=model, task=task).head(_SPOT_CHECKS)
    spec = results.task(task)
    single = has_single_tokens(spec, results.file(layout.OUTPUT, model=model, task=task))
    rows = results.examples(task, model).head(_SPOT_CHECKS)
    lens = logit_lens_frame(loaded, spec, rows, single)
    logits = matrix(lens.filter(layer=loaded.n_layers - 1)["logits"])
    error, allowed = disagreement(loaded, logits, matrix(stored["logits"]), single)
    if error > allowed:
        raise BrewlensError(
            f"The logits of {model} differ from the study's by {error:.2g}, so its weights or "
            "dtype are not those that the study ran with. Pass that model, or study this one."
        )
