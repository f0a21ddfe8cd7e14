# What applies to every rule, so the Snakefile includes it last: the site, and a run's supervision.

from brewlens.workflow.supervision import Supervisor

SITE = {f"slurm_{key}": config["cluster"][key] for key in ("account", "partition")}
SNAKEMAKE.default_resources({name: value for name, value in SITE.items() if value is not None})
SNAKEMAKE.share_allocations(MODELS, together={"capture": "passes", "decode": "passes"})

SUPERVISOR = Supervisor(SNAKEMAKE)


onstart:
    SUPERVISOR.start(Path(FOLDER), {caption.stem for caption in CAPTIONS.glob("*.rst")})


onsuccess:
    SUPERVISOR.succeed()
    # After a run with another target, the summary may be an earlier run's.
    if SNAKEMAKE.action == "run" and SUPERVISOR.includes("report"):
        print("", Path(stored(layout.SUMMARY_TEXT)).read_text("utf-8"), sep="\n", flush=True)


onerror:
    SUPERVISOR.fail(REQUESTED)
