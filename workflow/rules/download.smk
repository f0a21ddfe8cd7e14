# Models are fetched on the submit host, because compute nodes are often offline.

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


rule download:
    output:
        model=DOWNLOADED,
    log:
        "results/logs/download/{model}.log",
    benchmark:
        "results/timings/download/{model}.tsv"
    localrule: True
    conda:
        ANALYSIS_ENV
    params:
        **job("download", download_settings),
    shell:
        RUN_SCRIPT
