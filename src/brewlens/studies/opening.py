"""`brewlens.open_study`: a finished run as a study. Imports no torch."""

import json
import logging
from pathlib import Path
from typing import Any

from brewlens.core.config import CRUXEVAL_TASK, validated
from brewlens.core.cue_tasks import CUE_TASKS
from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text
from brewlens.core.installation import SCHEMAS
from brewlens.core.settings import Config, ForModels
from brewlens.stages.settings import resolved
from brewlens.storage import layout
from brewlens.storage.records import left_behind
from brewlens.storage.results import Results
from brewlens.studies.results import StudyResults
from brewlens.studies.view import Study

#: These sections of a config are kept even if it names other models or tasks than the results.
_OF_ANY_RUN = (
    *("benchmark", "csd", "evaluation", "explorer"),
    *("findings", "probe", "statistics", "tuned_lens"),
)

log = logging.getLogger(__name__)


def open_study(folder: str | Path = layout.DEFAULT_FOLDER) -> Study:
    """A workflow's results folder, of any released format, or one that a study was saved in.

    Nothing is written to it. A table that it lacks is computed in memory when you ask for it.
    """
    stored = Results(folder)
    if not stored.has(layout.OUTCOMES):
        raise BrewlensError(
            f"{stored.folder} has no {layout.OUTCOMES}, so it holds no finished run. Give the "
            "folder that the workflow or `Study.save` wrote."
        )
    labels = stored.read(layout.OUTCOMES, ["model", "task"])
    models, tasks = (column.unique(maintain_order=True).to_list() for column in labels)
    records = stored.provenance(layout.OUTCOMES)["models"]
    config = _config(stored, records, models, tasks)
    settings = resolved(config)
    settings["tasks"] = tasks  # In the stored order.
    settings["executable"] = []  # Code that comes from a file is never run.
    causal = settings["causal"]

    results = StudyResults(settings, records, stored.folder)
    results.outdated = _of_an_earlier_run(stored.folder)

    def having(section: ForModels, path: str, **names: str) -> list[str]:
        return [m for m in section["models"] if results.has(path, model=m, **names)]

    causal["models"] = having(causal, layout.TRIALS, experiment="patching")
    settings["counterfactuals"]["models"] = having(settings["counterfactuals"], layout.HANDOVER)
    settings["circuits"]["models"] = having(settings["circuits"], layout.CIRCUIT_TRIALS)
    if results.has(layout.TABLE, name="variables"):
        probed = results.table("variables").select("model", "task")
        settings["variables"]["models"], named = (
            c.unique(maintain_order=True).to_list() for c in probed
        )
        settings["declared"] = [{"name": task, "labels": [], "roles": []} for task in named]
    else:
        settings["variables"]["models"] = []
    settings["cruxeval"] = {
        **settings["cruxeval"],
        "enabled": results.has(layout.TABLE, name="cruxeval_accuracy"),
    }
    causal["rewrite"]["models"] = having(
        causal["rewrite"], layout.TASK_TRIALS, task=tasks[0], experiment="rewrite"
    )
    if not results.has(
        layout.PROBE_TRAINING, model=settings["anchor"], task=str(settings["convergence"]["task"])
    ):
        settings["convergence"]["epochs"] = 0  # Training them now would need torch.
    if not all(results.has(layout.TUNED_FIT, model=model) for model in models):
        settings["tuned_lens"]["text"] = None
    return Study(results, config, {})


def _of_an_earlier_run(folder: Path) -> set[str]:
    """Find the files that are from an earlier run than the folder's outcomes, and warn of them."""
    earlier = left_behind(folder)
    if layout.OUTCOMES in earlier:
        log.warning(
            f"{folder} mixes two runs: a later one has replaced files that its {layout.OUTCOMES}, "
            "findings and other tables were made from. Run the workflow to its end."
        )
        return set()
    if names := sorted({Path(name).stem for name in earlier if name.endswith(".parquet")}):
        log.warning(
            f"{folder} holds results of an earlier run, which this study leaves out or computes "
            f"again: {', '.join(names)}. Run the workflow to its end to replace them."
        )
    return earlier


def _config(
    stored: Results, records: dict[str, Any], models: list[str], tasks: list[str]
) -> Config:
    """The run's config. If it stopped before writing one, its files give the keys that matter."""
    file = stored.folder / layout.CONFIG
    written = json.loads(read_text(file)) if file.is_file() else {}
    entries = {entry["name"]: entry for entry in written.get("models", [])}
    own = {entry["name"] for key in ("datasets", "generators") for entry in written.get(key, [])}
    own |= {CRUXEVAL_TASK} if written.get("cruxeval", {}).get("lenses") else set()
    if list(entries) != models or own | set(written["tasks"]) != set(tasks):
        # The config is another run's, or missing: keep what holds for these models and tasks.
        kept = [entries.get(name) or {"name": name, "id": records[name]["id"]} for name in models]
        written = {key: written[key] for key in _OF_ANY_RUN if key in written} | {
            "models": [m | {"base": None} if m.get("base") not in models else m for m in kept],
            "tasks": [task for task in tasks if task in CUE_TASKS],
            "datasets": [{"name": t, "path": "unknown"} for t in tasks if t not in CUE_TASKS],
        }
    criteria = stored.provenance(layout.LABELS, model=models[0], task=tasks[0])["settings"]
    return validated(written | {"outcomes": criteria}, SCHEMAS)
