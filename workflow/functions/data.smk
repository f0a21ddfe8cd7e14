# What rules/data.smk takes from the config.

from brewlens.data.files.finding import data_digest
from brewlens.workflow.fingerprint import generator_digest, generator_file


def with_ordered_levels(entry):
    """Settings travel as JSON with sorted keys, so the dimensions also go as a list of pairs."""
    named = entry["dimensions"]
    return entry | {"levels": list(named.items()) if isinstance(named, dict) else None}


def dataset_settings(entry):
    # As a parameter, not an input: new content reruns the task, and a touch does not.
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
