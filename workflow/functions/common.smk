# Names and helpers that the rule files share.

import gc
import json
import re
from functools import cache

from brewlens.core.settings import sliced
from brewlens.lenses.catalogue import OPTIONAL_LENSES
from brewlens.stages.catalogue import STAGES, TABLES
from brewlens.stages.presenting.figures import FIGURES, figure_settings
from brewlens.stages.stage import Pass, Section, Stage, Table
from brewlens.storage import layout
from brewlens.workflow.fingerprint import code_hash, module_file

gc.freeze()  # Otherwise each collection walks everything that was imported.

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
# The inputs of a rule that shows outcomes. Where there are none, the second file says why.
LABELLED = [OUTCOMES, stored(layout.DECODED, model=next(iter(MODELS)), task=TASKS[0])]
# The inputs of a rule that calls read_trajectories.
TRAJECTORIES = {
    "examples": EXAMPLES,
    "probe": stored(layout.PROBE),
    "csd": stored(layout.CSD),
    "logit_lens": stored(layout.LOGIT_LENS),
    "output": stored(layout.OUTPUT),
}
# Only rules that show lenses take these, so that adding one reruns no experiment.
OPTIONAL = {lens.name: stored(lens.path) for lens in OPTIONAL_LENSES if lens.applies(RESOLVED)}

# What the workflow delivers: table(), figure() and deliver() add to these.
DELIVERED = []
PAPER_ITEMS = {}


wildcard_constraints:
    model="|".join(map(re.escape, ALL_MODELS)),
    task="|".join(map(re.escape, TASKS)),


@cache
def script_hash(script, stage):
    modules = [module_file(stage.partition(":")[0])] if stage else []
    return code_hash(SCRIPTS / f"{script}.py", *modules)


def job(script, settings=None, stage=None):
    """Params for `shell: RUN_SCRIPT`. `settings` is a dict, or a function of the wildcards.

    A change to the settings, the script or a module that it imports reruns the rule.
    """

    def settings_json(wildcards):
        chosen = settings(wildcards) if callable(settings) else settings
        return json.dumps(chosen or {}, sort_keys=True)

    def files_json(wildcards, input, output):
        files = {"wildcards": wildcards, "named_inputs": input, "named_outputs": output}
        listed = {kind: dict(named.items()) for kind, named in files.items()}
        return json.dumps(listed | {"folder": FOLDER} | ({"stage": stage} if stage else {}))

    return {
        "script": script,
        "code": lambda wildcards: script_hash(script, stage),
        "settings": settings_json,
        "files": files_json,
    }


def stage_job(name, script="part", more=None):
    """`job` for a stage, with the settings that its description names.

    `more` are settings that only the workflow knows: a dict, or a function of the wildcards.
    """
    stage = STAGES[name]

    def settings(wildcards):
        if isinstance(stage, Stage):
            own = stage.settings_of(RESOLVED)
        else:
            own = stage.settings_of(RESOLVED, dict(wildcards.items()))
        if isinstance(stage, Pass):
            own = {**own, "model": RESOLVED["loading"][wildcards.model]}
        return {**own, **(more(wildcards) if callable(more) else more or {})}

    script = {Stage: "stage", Pass: "model_pass"}.get(type(stage), script)
    return job(script, settings, stage.address)


def pass_hashes(wildcards):
    """Today's code hash of each pass that an upgrade can keep, by one of its outputs."""
    passes = (STAGES[name] for name in ("reason", "capture", "decode", *OPTIONAL))
    found = {min(each.outputs.values()): script_hash("model_pass", each.address) for each in passes}
    return found | {layout.TUNED_TRANSLATORS: script_hash("tuned_lens_fit", None)}


def figure_job():
    return job("figures", figure_settings(RESOLVED))


def applies(stage):
    return STAGES[stage].applies(RESOLVED)


def outputs_of(stage):
    """The files of a stage that runs a model, by name."""
    return {name: stored(path) for name, path in STAGES[stage].outputs.items()}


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
        for name, path in (TRAJECTORIES | OPTIONAL).items()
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


def table(name):
    """The outputs of a table, given by its name or as a `Table`."""
    about = name if isinstance(name, Table) else TABLES[name]
    stem = stored(layout.TABLE, name=about.name).removesuffix(".parquet")
    paper = [f"Table {number}" for number in about.paper]
    return {
        about.name: f"{stem}.csv",
        f"{about.name}_parquet": f"{stem}.parquet",
        f"{about.name}_html": deliver(
            f"{stem}.html", about.section, f"Table: {about.title}", paper
        ),
    }


def figure(name):
    """The outputs of a figure. There are none if this run cannot have it."""
    about = FIGURES[name]
    if not about.in_run(RESOLVED):
        return {}
    stem = stored(about.path, name=name).removesuffix(".png")
    paper = [f"Figure {number}" for number in about.paper]
    models = about.models and about.models(RESOLVED)
    return {
        name: deliver(f"{stem}.png", about.section, f"Figure: {about.title}", paper, models),
        f"{name}_pdf": f"{stem}.pdf",
    }
