"""`brewlens.study`: lenses, outcomes and statistics, in memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from brewlens.core.settings import Settings
from brewlens.data.passages import passages
from brewlens.data.rows import Source
from brewlens.engine.loading.load import load
from brewlens.engine.model import Model
from brewlens.lenses.catalogue import OPTIONAL_LENSES
from brewlens.lenses.tuned import TunedLens, tuned_lens_of
from brewlens.lenses.tuned_fit import fit_tuned_lens
from brewlens.stages.settings import resolved
from brewlens.stages.stage import Pass
from brewlens.stages.torch_stages import CAPTURE, DECODE, LENS_PASSES, PROBES, REASON
from brewlens.storage import layout
from brewlens.studies.arguments import config_of, name_of, tasks_of
from brewlens.studies.results import StudyResults
from brewlens.studies.view import Study


def study(model: Any, examples: Source | None = None, **settings: Any) -> Study:
    """Read every layer of a model on your examples, and label each example's outcome.

    `model` comes from `brewlens.load`, or is a hub id or a folder; a dict of names to models
    compares several. `examples` is a path, a polars or pandas frame, a `datasets.Dataset` or a
    list of dicts, with a `prompt` (text or messages), an `answer` and perhaps `choices` each.
    Without it, the study is of CUE-Bench.

    `settings` are the config's. Those of a data set describe the examples: `answers` (a list, or
    "open"), `answer_prefix`, `chat`, `reasoning`, `dimensions`, `columns` and so on. The others are
    whole sections, as in `probe={"C": 0.1}`. `tuned_lens` may also be a fitted one, or its file.

    >>> import brewlens
    >>> rows = [
    ...     {"prompt": f'{name} = {n}\\n# The value of {name} is "', "answer": n}
    ...     for name in "abcd" for n in range(10)
    ... ]
    >>> found = brewlens.study("HuggingFaceTB/SmolLM2-135M", rows)
    >>> found.outcomes.height
    40
    """
    if isinstance(model, Mapping):
        models = {name: load(one) for name, one in model.items()}
    else:
        loaded = load(model)
        models = {name_of(loaded.record["id"]) or "model": loaded}
    records = {name: one.record for name, one in models.items()}
    lens = None
    if isinstance(given := settings.get("tuned_lens"), TunedLens | str | Path):
        lens, settings["tuned_lens"] = tuned_lens_of(given), {"text": "that of the given lens"}
        for record in records.values():
            lens.require_model(record)
    config = config_of(records, examples, settings)
    if (text := config["tuned_lens"]["text"]) and not lens:
        passages(Path(text), seed=0)  # An unreadable file stops it before the model runs.
    results = StudyResults(_without_interventions(resolved(config)), records)
    for spec, rows, seed in tasks_of(config, examples):
        described = {"rule": "examples", "task": asdict(spec), "seed": seed, "models": {}}
        results.put(rows, layout.EXAMPLES.format(task=spec.name), described)
        results.file(layout.FOLDS, task=spec.name)  # Too few samples stop it before the model runs.

    steps: dict[str, Callable[[], object]] = {}
    for name, loaded in models.items():
        results.settings["loading"][name]["device"] = str(loaded.structure.device)
        if text:
            steps[f"{name}: tuned lens"] = partial(_keep_tuned_lens, results, loaded, name, lens)
        for task in results.settings["tasks"]:
            names = {"model": name, "task": task}
            for stage in _passes(results, task):
                steps[f"{name} on {task}: {stage.name}"] = partial(
                    results.run_pass, stage, loaded, **names
                )
            steps[f"{name} on {task}: probes"] = partial(results.run, PROBES, **names)
    for path in (layout.OUTCOMES, layout.STATISTICS, layout.BASELINES):
        steps[Path(path).stem] = partial(results.file, path)
    steps["findings"] = partial(results.table, "findings")
    with tqdm(steps.items(), unit="step", leave=False) as bar:
        for label, step in bar:
            bar.set_description(label)
            step()
    return Study(results, config, models)


def _passes(results: StudyResults, task: str) -> Iterator[Pass]:
    """The stages that give a study its lenses, in order."""
    if results.task(task).reasoning:
        yield REASON
    yield from (CAPTURE, DECODE)
    for lens, stage in zip(OPTIONAL_LENSES, LENS_PASSES, strict=True):
        if lens.applies(results.settings):
            yield stage


def _keep_tuned_lens(
    results: StudyResults, loaded: Model, model: str, lens: TunedLens | None
) -> None:
    """Store the model's tuned lens. Without a `lens`, one is fitted as the settings say."""
    own = results.settings["tuned_lens"]
    lens = lens or fit_tuned_lens(
        loaded, Path(str(own["text"])), tokens=own["tokens"], steps=own["steps"], seed=own["seed"]
    )
    results.put_bytes(lens.to_bytes(), layout.TUNED_TRANSLATORS.format(model=model))
    results.store("tuned_lens_fit", {layout.TUNED_FIT: lens.kl}, own, model=model)


def _without_interventions(settings: Settings) -> Settings:
    """Turn off the experiments, which `Study.intervene` adds, and the workflow's `variables`."""
    causal = settings["causal"]
    for section in (causal, causal["rewrite"], settings["counterfactuals"], settings["variables"]):
        section["models"] = []
    return settings
