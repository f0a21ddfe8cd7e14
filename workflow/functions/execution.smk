# How a job is started, and what it asks of the machine.

import math
import os

import brewlens
from brewlens.workflow.gpus import gpu_resources
from brewlens.workflow.internals import TURN


# One turn in each allocation, not one in the whole run.
resource_scopes:
    gpu_turn="local",


def interpreter():
    """The command that runs a script. -P keeps script names from hiding library modules."""
    if not SNAKEMAKE.uses_conda:
        return [sys.executable, "-P"]
    # The envs hold dependencies only. A link lends them this very brewlens, never a stale copy,
    # and none of the packages installed beside it.
    link = Path(".snakemake/library/brewlens").absolute()
    package = Path(brewlens.__file__).parent.resolve()
    if link.resolve() != package:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(package)
    return [f"PYTHONPATH={link.parent}", "python", "-P", "-s"]


def torch_threads():
    """Threads for a rule that runs torch. A profile caps them with `max-threads`."""
    cores = SNAKEMAKE.cores
    if cores is None:
        return 64  # Submitting to a cluster.
    # On one machine, two jobs side by side keep the cores busy while one of them starts up.
    # With one model and one task, the longest job would have none beside it.
    alone = len(MODELS) * len(TASKS) == 1
    return cores if alone or SNAKEMAKE.in_allocation else max(1, cores // 2)


TORCH_THREADS = torch_threads()

# Without huge pages, page faults take up to a fifth of a pass on a CPU.
TUNING = (
    []
    if SNAKEMAKE.in_allocation or "GLIBC_TUNABLES" in os.environ
    else ["GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
)
PYTHON = [*TUNING, *interpreter()]
LAUNCHER = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEMAKE.snakefile]
ON_NODE = "--on-node" if SNAKEMAKE.in_allocation else ""
# Paths of this installation are shell variables. As params they would rerun a moved checkout,
# and show in the report.
shell.prefix(
    "set -euo pipefail; python=({PYTHON:q}); scripts={SCRIPTS:q}; snakemake=({LAUNCHER:q}); "
    "on_node={ON_NODE}; "
)

# Scripts run from `shell:` because `script:` reruns a rule whenever its file is merely touched.
# Snakemake itself sets the thread counts of OpenMP (hence torch) and BLAS.
SCRIPT = (
    "env POLARS_MAX_THREADS={threads} RAYON_NUM_THREADS={threads} "
    '"${{python[@]}}" "$scripts"/{params.script}.py {params.script} {params.code} '
    "{params.settings:q} {params.files:q} $on_node"
)
RUN_SCRIPT = " ".join([SCRIPT, "2>&1 | tee {log:q}"])


def billions(wildcards):
    """A model without `size` is given room for 8B parameters."""
    return ALL_MODELS[wildcards.model]["size"] or 8


def weights_gb(wildcards):
    model = ALL_MODELS[wildcards.model]
    on_cpu = model["device"] == "cpu"
    single = model["dtype"] == "float32" or (model["dtype"] == "auto" and on_cpu)
    return billions(wildcards) * (4 if single else 2)


def states_gb(wildcards):
    """One task's hidden states at the paper's size: layers x width grows as parameters^(2/3)."""
    return 0.8 * billions(wildcards) ** (2 / 3)


def growing(need):
    """A resource that is asked for twice over once it has run out, and then three times."""
    return lambda wildcards, attempt: math.ceil(attempt * need(wildcards))


def gpus(wildcards, attempt):
    device = ALL_MODELS[wildcards.model]["device"]
    if device == "cpu":
        return None
    if device != "auto":
        return 1  # Only `auto` spreads a model over several.
    activations_gb = 6
    needed = weights_gb(wildcards) + activations_gb
    return attempt * math.ceil(needed / config["cluster"]["gpu_memory_gb"])


def on_gpus(count):
    """Resources for `count(wildcards, attempt)` GPUs on one node, in the site's words."""

    def resource(name):
        # Without a count, a step gets all GPUs of its allocation. A node does not know what ran
        # out before, so on a retry its own count could be more than there are.
        if name == "gpu" and SNAKEMAKE.in_allocation:
            return None
        return lambda w, attempt: gpu_resources(config["cluster"], count(w, attempt)).get(name)

    def turn(wildcards):
        return 1 if SNAKEMAKE.on_cluster and count(wildcards, 1) else None

    return {name: resource(name) for name in gpu_resources(config["cluster"], 1)} | {TURN: turn}


def minutes(wildcards, benchmarked):
    """docs/cluster.md derives the shorter limit, for work that was benchmarked on a GPU."""
    size = billions(wildcards)
    return 10 + 1.5 * size if benchmarked and gpus(wildcards, 1) else 60 + 20 * size


def model_resources(benchmarked=True):
    """For a rule that loads {model}."""
    return on_gpus(gpus) | {
        "mem_mb": growing(lambda w: 1000 * (6 + weights_gb(w) + 3 * states_gb(w))),
        "runtime": growing(lambda w: minutes(w, benchmarked)),
    }


def states_resources(benchmarked=False):
    """For a rule that computes on {model}'s stored hidden states."""
    return {
        "mem_mb": growing(lambda w: 1000 * (6 + 3 * states_gb(w))),
        "runtime": growing(lambda w: minutes(w, benchmarked)),
    }


def probe_resources(solver="torch", benchmarked=True):
    """For fitting probes. One GPU, if the model has one and the solver can use it."""

    def one_gpu(wildcards, attempt):
        return 1 if solver == "torch" and gpus(wildcards, attempt) else None

    return states_resources(benchmarked and solver == "torch") | on_gpus(one_gpu)
