# What rules/cruxeval.smk takes from the config.

from brewlens.core.config import CRUXEVAL_TASK

CRUXEVAL = config["cruxeval"]


def cruxeval_subset_settings():
    own_files = [Path(CRUXEVAL[key]).expanduser() for key in ("data", "template") if CRUXEVAL[key]]
    try:
        # As a parameter, not an input: new content reruns the models, and a touch does not.
        content = content_digest(own_files)
    except BrewlensError as error:
        sys.exit(f"brewlens: cruxeval: {error}")
    return {key: CRUXEVAL[key] for key in ("data", "template", "items", "seed")} | {
        "content": content
    }


def cruxeval_model_settings(wildcards):
    model = ALL_MODELS[wildcards.model]
    keys = ("dtype", "device", "trust_remote_code", "special_tokens")
    return {
        # Generation calls the model itself, so there is no faster engine to check on loading.
        "model": {key: model[key] for key in keys} | {"engine": "nnsight"},
        "max_new_tokens": CRUXEVAL["max_new_tokens"],
    }
