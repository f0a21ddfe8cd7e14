# What rules/download.smk takes from the config.

from brewlens.engine.download import folder_digest

DIGEST_MEMO = ".snakemake/model-digests"


def download_settings(wildcards):
    model = ALL_MODELS[wildcards.model]
    folder = Path(model["id"]).expanduser()
    return {key: model[key] for key in ("id", "revision", "trust_remote_code")} | {
        # As a parameter, not an input: new content reruns the model's rules, and a touch does not.
        "content": folder_digest(folder, Path(DIGEST_MEMO)) if folder.is_dir() else None,
        "memo": DIGEST_MEMO,
    }
