"""Whether SLURM would take each job, and what one short job finds on a node."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.engine.loading.download import ModelRecord
from brewlens.workflow.attempts import complaint
from brewlens.workflow.check.disk import existing
from brewlens.workflow.check.ledger import Ledger
from brewlens.workflow.check.plan import RunPlan
from brewlens.workflow.gpus import gpu_resources

Resources = Mapping[str, Any]
_FLAGS = {
    "slurm_account": "account",
    "slurm_partition": "partition",
    "runtime": "time",
    "mem_mb": "mem",
    "threads": "cpus-per-task",
    **{name: name for name in ("nodes", "gres", "qos", "constraint", "reservation", "clusters")},
}
_SHORT_JOB = {"runtime": 5, "mem_mb": 6000, "threads": 1}
#: Seconds for a node's file to show on this host, after its job has left the queue.
_LATENCY = 60


def sbatch_options(resources: Resources) -> list[str]:
    """As the SLURM plugin spells these resources."""
    options = [f"--{flag}={resources[name]}" for name, flag in _FLAGS.items() if name in resources]
    if "gpu" in resources:
        kind = f"{resources['gpu_model']}:" if "gpu_model" in resources else ""
        options.append(f"--gpus={kind}{resources['gpu']}")
    return options + shlex.split(resources.get("slurm_extra", ""))


def check_site(
    ledger: Ledger, plan: RunPlan, models: Mapping[str, ModelRecord], wait: float
) -> None:
    assert plan.config is not None
    assert plan.slurm is not None
    if not shutil.which("sbatch"):
        ledger.fail("SLURM", "There is no sbatch on the PATH. Run this on a submit host.")
        return
    site = plan.config["cluster"]
    account = {"slurm_account": site["account"]} if site["account"] else {}
    on_gpu = any(model["device"] != "cpu" for model in plan.config["models"])
    # Without a plan, or with nothing left to run, the config's own words are tried.
    bare = [account | gpu_resources(site, count) | _SHORT_JOB for count in (0, int(on_gpu))]
    planned = [job["resources"] for job in plan.submissions]
    with ledger.check("SLURM's account, partitions and limits") as facts:
        requests = {tuple(sbatch_options({**own, **plan.slurm})) for own in planned or bare}
        _try_requests(sorted(requests))
        facts.append(f"{len(planned)} jobs, {sum(map(_has_gpu, planned))} of them on GPUs")

    # A real job's own options, so that the profile's constraint or QOS holds for this one too.
    like = next((own for own in planned if _has_gpu(own)), bare[1])
    short = {**like, **gpu_resources(site, int(on_gpu)), **_SHORT_JOB, **plan.slurm}
    if "slurm_partition" in like:
        short["slurm_partition"] = like["slurm_partition"]
    output = existing(Path(plan.config["output"])).absolute()
    asked = {"gpu": on_gpu, "models": models, "output": str(output)}
    with ledger.check("a job on a node") as facts:
        ledger.say(f"        waiting up to {wait:.0f} s for a node")
        found = _on_node(sbatch_options(short), asked, wait)
        facts += [found["node"], *found["facts"]]
        if found["problems"]:
            raise BrewlensError("\n  ".join(found["problems"]))


def _has_gpu(resources: Resources) -> bool:
    return "gpu" in resources or "gpu" in resources.get("gres", "")


def _try_requests(requests: list[tuple[str, ...]]) -> None:
    refused: dict[str, list[str]] = {}
    for options in requests:
        tried = _call("sbatch", "--test-only", *options, "--wrap=true")
        if tried.returncode:
            refused.setdefault(complaint(tried.stderr), []).append(shlex.join(options))
    if refused:
        lines = [f"`sbatch {asked[0]}` is refused: {why}" for why, asked in refused.items()]
        advice = "Compare `cluster` in the config with `sinfo -o '%P %l %m %G'` and your accounts."
        raise BrewlensError("\n  ".join([*lines, advice]))


def _on_node(options: list[str], asked: Mapping[str, Any], wait: float) -> dict[str, Any]:
    # In the working folder, which the run's own jobs must see too.
    with tempfile.TemporaryDirectory(prefix=".check-", dir=Path.cwd()) as scratch:
        question, answer, log = (Path(scratch, name) for name in ("asked", "found", "log"))
        question.write_text(json.dumps(asked))
        script = [sys.executable, "-P", "-m", "brewlens.workflow.check.node", question, answer]
        own = ["--parsable", "--job-name=brewlens-check", f"--output={log}", "--export=ALL"]
        sent = _call("sbatch", *own, *options, f"--wrap={shlex.join(map(str, script))}")
        if sent.returncode:
            why = complaint(sent.stderr)
            raise BrewlensError(f"`sbatch {shlex.join(options)}` is refused: {why}")
        job = sent.stdout.strip().partition(";")[0]
        try:
            _await(job, answer, wait)
        finally:
            _call("scancel", job)
        if answer.exists():
            return dict(json.loads(answer.read_bytes()))
        said = log.read_text(errors="replace").strip()[-1000:] if log.exists() else "nothing"
        raise BrewlensError(
            f"Job {job} ended without an answer. Nodes must see {Path.cwd()} and "
            f"{sys.executable}. Its log says: {said}"
        )


def _await(job: str, answer: Path, wait: float) -> None:
    start = last_seen = time.monotonic()
    while not answer.exists() and time.monotonic() < last_seen + min(_LATENCY, wait):
        state = _call("squeue", "--noheader", "--jobs", job, "--format=%T %r").stdout.split()
        if state:
            last_seen = time.monotonic()
        if state[:1] == ["PENDING"] and last_seen > start + wait:
            raise BrewlensError(
                f"Not checked: job {job} was still queued after {wait:.0f} s "
                f"({' '.join(state[1:])}). Give it longer with --wait SECONDS."
            )
        time.sleep(2)


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True)
