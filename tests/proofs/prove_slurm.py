"""The whole workflow through `--profile slurm` on a real, throwaway SLURM: `make test-slurm`."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import hub
import polars as pl
import pytest
from checkout import GPU_RULES, ROOT, Checkout, tiny_config

SANDBOX = ROOT / "tools/slurm-sandbox.sh"
# The sandbox has no accounting database, and its jobs last seconds.
ON_SANDBOX = shlex.split(
    "--profile slurm --configfile config/config.yaml --jobs 4 --max-threads 1 --local-cores 2 "
    "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 1 "
    "--seconds-between-status-checks 1"
)
VICTIM = "rule_decode_wildcards_tiny_loop"


@pytest.fixture(scope="module")
def slurm():
    """Environment variables that point SLURM's commands at the sandbox."""
    # Not under pytest's folder, which is private: munge wants a socket that anyone can reach.
    folder = Path(tempfile.mkdtemp(prefix="slurm-sandbox-"))
    env = {
        "SLURM_SANDBOX_DIR": str(folder),
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
    }
    try:
        subprocess.run([SANDBOX, "start"], env=os.environ | env, check=True)
        yield env
    finally:
        subprocess.run([SANDBOX, "stop"], env=os.environ | env, check=True)
    shutil.rmtree(folder)


def submitted(slurm):
    """SLURM's own record of every job, oldest first."""
    command = ["scontrol", "--oneliner", "show", "job"]
    lines = subprocess.check_output(command, env=os.environ | slurm, text=True).splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if line.startswith("JobId")]
    for job in jobs:
        job["rule"] = job["Comment"].removeprefix("rule_").split("_wildcards_")[0]
    return sorted(jobs, key=lambda job: int(job["JobId"]))


def cancel_once_started(slurm, checkout, run):
    while not (checkout.results / "logs/decode/tiny/loop.log").exists():
        assert run.poll() is None, (checkout.folder / "run.log").read_text()[-6000:]
        time.sleep(0.1)
    (victim,) = (job for job in submitted(slurm) if job["Comment"] == VICTIM)
    subprocess.run(["scancel", victim["JobId"]], env=os.environ | slurm, check=True)


@pytest.fixture(scope="module")
def runs(slurm, tmp_path_factory):
    """One study, run locally and on SLURM, where a job is cancelled and a second model is gated."""
    folder = tmp_path_factory.mktemp("slurm")
    local = Checkout.create(folder / "local")
    local.add_model("tiny", "qwen2")
    local.configure(**tiny_config("tiny"))
    cluster = local.copy(folder / "cluster")
    cluster.configure(
        models=[*local.config["models"], {"name": "locked", "id": "gated/model"}],
        # So little memory that the retry asks for both GPUs.
        cluster={"partition": "cpu", "gpu_partition": "gpu", "gpu_memory_gb": 8},
    )
    with (
        hub.serve({"gated/model": {"main": {"config.json": b"{}"}}}, folder) as online,
        (cluster.folder / "run.log").open("w") as log,
        cluster.start(*ON_SANDBOX, env=slurm | online, output=log) as run,
    ):
        try:
            cancel_once_started(slurm, cluster, run)
            # The reference fills the time that the cluster's run spends waiting on SLURM.
            local.snakemake("--cores", "2")
            assert run.wait() != 0
        finally:
            run.terminate()
    ending = (cluster.folder / "run.log").read_text()[-3000:]
    assert "gated/model is gated" in ending
    advice = ending.split("To finish without locked, add: ")[1].splitlines()[0]
    left = cluster.plan(*ON_SANDBOX, *shlex.split(advice), env=slurm)
    cluster.snakemake(*ON_SANDBOX, *shlex.split(advice), env=slurm)
    return {"local": local, "cluster": cluster, "left": left, "jobs": submitted(slurm)}


def test_gpu_rules_and_no_others_were_given_gpus(runs):
    for job in runs["jobs"]:
        on_gpu = job["rule"] in GPU_RULES
        assert ("gpu" in job.get("TresPerJob", "")) == on_gpu, job
        assert job["Partition"] == ("gpu" if on_gpu else "cpu"), job
        assert job["NumTasks"] == "1", job  # Else two GPUs would run the script twice.
    rules = {job["rule"] for job in runs["jobs"]}
    assert rules > GPU_RULES - {"cruxeval_generate"}
    assert "download" not in rules


def test_the_cancelled_job_was_retried_with_more(runs):
    first, retry = (job for job in runs["jobs"] if job["Comment"] == VICTIM)
    assert (first["JobState"], retry["JobState"]) == ("CANCELLED", "COMPLETED")
    assert (first["TresPerJob"][-1], retry["TresPerJob"][-1]) == ("1", "2")
    assert int(retry["MinMemoryNode"][:-1]) > int(first["MinMemoryNode"][:-1])
    assert retry["TimeLimit"] > first["TimeLimit"]
    assert [job for job in runs["jobs"] if job["JobState"] != "COMPLETED"] == [first]


def test_the_gated_model_held_up_only_the_summaries(runs):
    assert {job.task for job in runs["left"]} == {None}
    assert not {job.rule for job in runs["left"]} & GPU_RULES
    assert (runs["cluster"].results / "report.html").exists()


def test_the_results_equal_a_local_runs(runs):
    local, cluster = (
        {
            path.relative_to(runs[name].results): pl.read_parquet(path)
            for path in runs[name].results.rglob("*.parquet")
        }
        for name in ("local", "cluster")
    )
    assert set(local) == set(cluster) > {Path("outcomes.parquet")}
    assert [name for name in local if not local[name].equals(cluster[name])] == []
