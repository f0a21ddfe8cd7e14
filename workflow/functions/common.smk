# Names and helpers that the rule files share.

import json
import re
import sys
from functools import cache

from brewlens.core.files import content_digest
from brewlens.stages.settings import met_needs
from brewlens.storage import layout
from brewlens.workflow.fingerprint import code_hash

ROOT = Path(workflow.basedir)
SCRIPTS = ROOT / "workflow" / "scripts"
CAPTIONS = ROOT / "workflow" / "report"
MODEL_ENV = str(ROOT / "envs" / "model.yaml")
ANALYSIS_ENV = str(ROOT / "envs" / "analysis.yaml")

MODELS = {model["name"]: model for model in config["models"]}
ALL_MODELS = MODELS | {model["name"]: model for model in config["cruxeval"]["extra_models"]}
ANCHOR = RESOLVED["anchor"]
TASKS = RESOLVED["tasks"]
HAS_TWINS = RESOLVED["twins"]
MET_NEEDS = met_needs(RESOLVED)

FOLDER = config["output"]


def stored(path, **names):
    """A path of `layout` in the output folder. What `names` do not fill stays a wildcard."""
    for key, name in names.items():
        path = path.replace("{%s}" % key, name)
    return str(Path(FOLDER, path))


def log_file(name):
    """`name` is the rule's, then its wildcards: "capture/{model}/{task}"."""
    return stored(layout.LOG, job=name)


def timing_file(name):
    return stored(layout.TIMING, job=name)


EXAMPLES = stored(layout.EXAMPLES)
FOLDS = stored(layout.FOLDS)
DOWNLOADED = stored(layout.DOWNLOADED)
HIDDEN = stored(layout.HIDDEN)
LABELS = stored(layout.LABELS)
OUTCOMES = stored(layout.OUTCOMES)
STATISTICS = stored(layout.STATISTICS)
# The inputs of a rule that calls read_trajectories.
TRAJECTORIES = {
    "examples": EXAMPLES,
    "probe": stored(layout.PROBE),
    "csd": stored(layout.CSD),
    "logit_lens": stored(layout.LOGIT_LENS),
    "output": stored(layout.OUTPUT),
}
# Only rules that show lenses take it, so that adding it reruns no experiment.
TUNED_LENS = {"tuned_lens": stored(layout.TUNED_LENS)} if config["tuned_lens"]["text"] else {}

# The part of `statistics` that a stage without permutations reads.
BOOTSTRAP = {"statistics": {key: config["statistics"][key] for key in ("resamples", "seed")}}

# What the workflow delivers: table(), figure() and deliver() add to these.
DELIVERED = []
PAPER_ITEMS = {}


wildcard_constraints:
    model="|".join(map(re.escape, ALL_MODELS)),
    task="|".join(map(re.escape, TASKS)),


@cache
def script_hash(script):
    return code_hash(SCRIPTS / f"{script}.py")


def job(script, settings=None):
    """Params for `shell: RUN_SCRIPT`. `settings` is a dict, or a function of the wildcards.

    A change to the settings, the script or a module that it imports reruns the rule.
    """

    def settings_json(wildcards):
        chosen = settings(wildcards) if callable(settings) else settings
        return json.dumps(chosen or {}, sort_keys=True)

    def files_json(wildcards, input, output):
        files = {"wildcards": wildcards, "named_inputs": input, "named_outputs": output}
        listed = {kind: dict(named.items()) for kind, named in files.items()}
        return json.dumps(listed | {"folder": FOLDER})

    return {
        "script": script,
        "code": lambda wildcards: script_hash(script),
        "settings": settings_json,
        "files": files_json,
    }


def run_settings(*sections, models=MODELS):
    """For a stage over all tasks: the names of its models and tasks, and sections of the config."""
    return {"models": list(models), "tasks": TASKS} | {key: config[key] for key in sections}


def model_settings(wildcards):
    """The keys of a model's entry that change what it computes."""
    keys = ("dtype", "device", "engine", "trust_remote_code", "special_tokens")
    return {key: MODELS[wildcards.model][key] for key in keys}


def probe_settings(wildcards, *keys):
    """These keys of `probe`, with the folds' seed and the model's device."""
    shared = {"seed": config["evaluation"]["seed"], "device": MODELS[wildcards.model]["device"]}
    return {key: config["probe"][key] for key in keys} | shared


def own_titles():
    entries = [*config["datasets"], *config["generators"]]
    return {entry["name"]: entry["title"] for entry in entries if entry["title"]}


# An input of each rule that shows a task's title. A file that an earlier config left is emptied.
TITLES = [path for path in [stored(layout.TITLES)] if own_titles() or Path(path).exists()]


def untitled(entry):
    """Every model job follows the examples, so a task's title goes to rule `titles` instead."""
    return entry | {"title": None}


def everywhere(pattern):
    """A path pattern for every model and task."""
    return expand(pattern, model=MODELS, task=TASKS)


def trajectories_of(models):
    """The inputs of a rule that calls read_trajectories for these models and every task."""
    return {
        name: list(dict.fromkeys(expand(path, model=models, task=TASKS)))
        for name, path in (TRAJECTORIES | TUNED_LENS).items()
    }


def stored_tables(*names):
    return [stored(layout.TABLE, name=name) for name in names]


def deliver(path, category, label, paper=(), models=None):
    """Ask for `path` by default, and show it in the report with workflow/report/STEM.rst.

    A path with {model} is made for `models` (by default all). `paper` lists the paper's tables
    and figures that it answers, such as "Table 8".
    """
    per_model = "{model}" in path
    names = list(MODELS if models is None else models) if per_model else [ANCHOR]
    DELIVERED.extend(path.format(model=name) for name in names)
    for item in paper if names else ():
        shown = path.format(model=ANCHOR if ANCHOR in names else names[0])
        PAPER_ITEMS.setdefault(item, []).append(str(Path(shown).relative_to(FOLDER)))
    return report(
        path,
        caption=str(CAPTIONS / f"{Path(path).stem}.rst"),
        category=category,
        # One label: the report makes a toggle of any second one with two values, and goes blank.
        labels={"result": "%s ({model})" % label if per_model else label},
    )


def table(name, category, label, paper=(), models=None):
    """Outputs for export.write_table. `name` may start with "{model}/"."""
    key, stem = Path(name).name, stored(layout.TABLE, name=name).removesuffix(".parquet")
    return {
        key: f"{stem}.csv",
        f"{key}_parquet": f"{stem}.parquet",
        f"{key}_html": deliver(f"{stem}.html", category, f"Table: {label}", paper, models),
    }


def figure(name, category, label, paper=(), models=None):
    """Outputs for theme.save. `name` may start with "{model}/"."""
    key, stem = Path(name).name, stored(layout.FIGURE, name=name).removesuffix(".png")
    return {
        key: deliver(f"{stem}.png", category, f"Figure: {label}", paper, models),
        f"{key}_pdf": f"{stem}.pdf",
    }
