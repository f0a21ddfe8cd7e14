# What rules take from the config's models and data.
# A user's file counts by its digest, as a parameter: new content reruns a rule, a touch does not.

from brewlens.core.config import CRUXEVAL_TASK
from brewlens.core.files import content_digest
from brewlens.core.reasoning import Reasoning, reasoning_of
from brewlens.data.files.finding import data_digest
from brewlens.engine.loading.checkpoint_files import local_digests
from brewlens.engine.loading.download import file_options
from brewlens.workflow.fingerprint import generator_digest, generator_file


def own_content(section, *keys):
    """The digest of the files that these keys of a config's section name."""
    paths = filter(None, (config[section][key] for key in keys))
    try:
        return content_digest([Path(path).expanduser() for path in paths])
    except BrewlensError as error:
        sys.exit(f"brewlens: {section}: {error}")


def download_settings(wildcards):
    model = ALL_MODELS[wildcards.model]
    try:
        content = local_digests(model["id"], model["tokenizer"], Path(layout.DIGEST_MEMO))
    except BrewlensError as error:
        content = str(error)  # The job meets it too, and other models carry on.
    return file_options(model) | {"content": content}


def with_ordered_levels(entry):
    """Settings travel as JSON with sorted keys, so the dimensions also go as a list of pairs."""
    named = entry["dimensions"]
    return entry | {"levels": list(named.items()) if isinstance(named, dict) else None}


def dataset_settings(entry):
    return with_ordered_levels(entry) | {"content": data_digest(entry["path"], entry["task"])}


def generator_settings(entry):
    drawn = {key: config["benchmark"][key] for key in ("samples_per_config", "seed")}
    return with_ordered_levels(entry) | drawn | {"content": generator_digest(generator_file(entry))}


try:
    DATASETS = {entry["name"]: dataset_settings(entry) for entry in config["datasets"]}
    GENERATORS = {entry["name"]: generator_settings(entry) for entry in config["generators"]}
except BrewlensError as error:
    sys.exit(f"brewlens: {error}")


def one_of(names):
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(map(re.escape, names)) or "(?!)"


def variables_source(wildcards):
    """A data set's file is read again for its variables, so its content is one of their settings."""
    entry, keys = DATASETS.get(wildcards.task), "path task columns answers dimensions content"
    return {"dataset": entry and {key: entry[key] for key in keys.split()}}


REASONING = stored(layout.REASONING)
REASONING_TASKS = RESOLVED["reasoning"]
EVERY_REASONING = expand(REASONING, model=MODELS, task=REASONING_TASKS)


def own_reasoning(wildcards):
    """An input of each rule that reads a task's prompts as a model saw them."""
    return [REASONING.format(**wildcards)] if wildcards.task in REASONING_TASKS else []


def reasoning_resources():
    """Each token of a reasoning is a pass, so the time follows their limit."""

    def limit(wildcards):
        tokens = reasoning_of(DATASETS[wildcards.task]["reasoning"]).max_tokens
        return minutes(wildcards, benchmarked=False) * max(1, tokens / Reasoning.max_tokens)

    return model_resources() | {"runtime": growing(limit)}


def tuned_lens_settings():
    own = config["tuned_lens"] | {"content": own_content("tuned_lens", "text")}
    return lambda wildcards: own | {"model": RESOLVED["loading"][wildcards.model]}


def tuned_lens_resources():
    """Training also holds the translators, and every layer's state of each token."""

    def held_gb(wildcards):
        return states_gb(wildcards) * (3 + config["tuned_lens"]["tokens"] / 2000)

    memory = growing(lambda w: 1000 * (6 + weights_gb(w) + held_gb(w)))
    return model_resources(benchmarked=False) | {"mem_mb": memory}


CRUXEVAL = config["cruxeval"]


def cruxeval_subset_settings():
    chosen = {key: CRUXEVAL[key] for key in ("data", "template", "items", "seed")}
    return chosen | {"content": own_content("cruxeval", "data", "template")}


def cruxeval_model_settings(wildcards):
    model = ALL_MODELS[wildcards.model]
    keys = ("dtype", "device", "trust_remote_code", "special_tokens")
    return {
        # Generation calls the model itself, so there is no faster engine to check on loading.
        "model": {key: model[key] for key in keys} | {"engine": "nnsight"},
        "max_new_tokens": CRUXEVAL["max_new_tokens"],
    }
