"""How and where jobs run."""

PYTHON = sys.executable

# Scripts run from `shell:` because `script:` reruns a rule whenever its file is merely touched.
RUN_SCRIPT = (
    "{PYTHON:q} {SCRIPTS:q}/{params.script}.py {rule} {params.code} "
    "{params.settings:q} {params.files:q} 2>&1 | tee {log:q}"
)

# Two jobs side by side keep the cores busy while one of them starts up.
TORCH_THREADS = max(1, (workflow.global_resources.get("_cores") and workflow.cores or 2) // 2)


def model_resources():
    """For a rule that loads {model}."""
    return {"mem_mb": 2000}


def states_resources():
    """For a rule that computes on {model}'s stored hidden states."""
    return {"mem_mb": 2000}


include: "download.smk"
