# What applies to every rule, so the Snakefile includes it last: the site, and a run's supervision.

from brewlens.workflow.supervision import Supervisor

SITE = {f"slurm_{key}": config["cluster"][key] for key in ("account", "partition")}
SNAKEMAKE.default_resources({name: value for name, value in SITE.items() if value is not None})
TOGETHER = {"capture": "passes", "decode": "passes"}
SNAKEMAKE.share_allocations(MODELS, TOGETHER)
SNAKEMAKE.respell_gpu_overrides(config["cluster"], TOGETHER)
SNAKEMAKE.grow_what_ran_out()

SUPERVISOR = Supervisor(SNAKEMAKE, Path(FOLDER))


onstart:
    SUPERVISOR.start(RESOLVED)


onsuccess:
    SUPERVISOR.succeed()


onerror:
    SUPERVISOR.fail(REQUESTED)
