"""`Study.intervene`: the causal and counterfactual experiments on a study's stored states."""

from collections.abc import Mapping, Sequence
from typing import Any, cast, get_type_hints

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config, Settings
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.lenses.rows import disagreement, logit_lens_frame
from brewlens.stages.catalogue import WHOLE_RUN
from brewlens.stages.counterfactuals import COUNTERFACTUALS
from brewlens.stages.interventions import INTERVENTIONS
from brewlens.stages.torch_stages import HANDOVER, INTERVENE, TWINS
from brewlens.storage import layout
from brewlens.storage.lens_files import has_single_tokens, matrix
from brewlens.studies.arguments import config_of
from brewlens.studies.results import StudyResults

_SPOT_CHECKS = 4


def changed_config(
    config: Config, changes: Mapping[str, Any], records: Mapping[str, Any]
) -> Config:
    """`config` with the keys that `changes` gives by section, checked by the schemas."""
    sections = {name: _merged(config.get(name), section) for name, section in changes.items()}
    checked = config_of(records, None, sections)
    return cast(Config, {**config, **{name: checked.get(name) for name in sections}})


def run(
    results: StudyResults, loaded: Mapping[str, Model], wanted: Settings, only_changed: bool
) -> None:
    """Bring the experiments to the resolved settings `wanted`, or else change nothing."""
    before = results.settings
    sections = [
        name
        for name in ("causal", "counterfactuals")
        if not only_changed
        or before.get(name) != wanted.get(name)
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

    earlier = dict(results.memory)
    results.settings = results.with_experiments(wanted)
    try:
        for name in names:
            _require_same_states(results, loaded[name], name, before["tasks"][0])
            if "causal" in sections:
                _run_experiments(results, loaded[name], name)
            if "counterfactuals" in sections and name in wanted["counterfactuals"]["models"]:
                _run_handover(results, loaded[name], name)
    except BaseException:  # After Ctrl-C, too, a study must not mix the rows of two settings.
        results.memory, results.settings = earlier, before
        raise
    for stage in WHOLE_RUN:
        if get_type_hints(stage.settings).keys() & sections:
            for table in stage.tables:
                results.forget(table.name)


def _merged(section: Any, changes: Any) -> Any:
    if not (isinstance(section, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**section, **{key: _merged(section.get(key), new) for key, new in changes.items()}}


def _models(settings: Settings) -> dict[str, Sequence[str]]:
    """The models of each part of the experiments, by the config key that names them."""
    return {
        "causal": settings["causal"]["models"],
        "causal.rewrite": settings["causal"]["rewrite"]["models"],
        "counterfactuals": settings["counterfactuals"]["models"],
    }


def _run_handover(results: StudyResults, loaded: Model, model: str) -> None:
    for task in results.settings["tasks"]:
        # Pairs are found by execution, so a study that may not execute keeps those that it has.
        own = COUNTERFACTUALS.settings_of(results.settings, {"task": task})
        if not results.has(layout.COUNTERFACTUALS, task=task) or (
            own["execute"]
            and results.provenance(layout.COUNTERFACTUALS, task=task)["settings"] != own
        ):
            results.run(COUNTERFACTUALS, task=task)
    results.run_pass(HANDOVER, loaded, model=model)


def _run_experiments(results: StudyResults, loaded: Model, model: str) -> None:
    settings, causal = results.settings, results.settings["causal"]
    if model in (*causal["models"], *causal["rewrite"]["models"]):
        for task in settings["tasks"]:
            results.run_pass(INTERVENE, loaded, model=model, task=task)
    if model in causal["models"]:
        results.run(INTERVENTIONS, model=model)
        if settings["twins"]:
            results.run_pass(TWINS, loaded, model=model)


def named_models(given: Any, records: Mapping[str, Any]) -> dict[str, Model]:
    """The `given` models, loaded, by the names that they have in a study with these records."""
    if not isinstance(given, Mapping):
        if len(records) > 1:
            raise BrewlensError(f"Pass a dict of models, by their names: {', '.join(records)}.")
        given = dict.fromkeys(records, given)
    if strange := [name for name in given if name not in records]:
        raise BrewlensError(f"'{strange[0]}' is not among the models ({', '.join(records)}).")
    return {name: load(model) for name, model in given.items()}


def _require_same_states(results: StudyResults, loaded: Model, model: str, task: str) -> None:
    """Refuse a model whose logits are not the stored ones: it is another, or was trained since."""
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
