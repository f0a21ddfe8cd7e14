"""`brewlens check`, a --gres site and a killed run's jobs, on the sandbox: `make test-slurm`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from checkout import Checkout, tiny_config

from brewlens.workflow import locks

OPTIONS = ["--profile", "slurm", "--configfile", "config/config.yaml", "--max-threads", "1"]
QUICK = ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "1"]
SITE = {"partition": "cpu", "gpu_partition": "gpu", "gres": True, "gpu_type": "fake"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("site"))
    checkout.add_model("tiny")
    checkout.configure(**tiny_config("tiny"), cluster=SITE)
    return checkout


def call(slurm, *command):
    return subprocess.check_output(command, env=os.environ | slurm, text=True)


def test_a_gres_site_gets_its_type_of_gpu_once_for_all_tasks(slurm, study):
    polls = ["--seconds-between-status-checks", "1"]
    study.snakemake(*OPTIONS, *QUICK, *polls, "--until", "capture", env=slurm)
    (job,) = call(slurm, "scontrol", "--oneliner", "show", "job").splitlines()
    assert "gpu:fake:1" in job.split("TresPerNode=")[1].split()[0]
    assert "TresPerJob" not in job
    assert len(list(study.results.glob("states/tiny/*/hidden.parquet"))) == 2


def test_check_passes_a_sound_site(slurm, study):
    said = study.brewlens("check", *OPTIONS, env=slurm)
    assert "ok      a job on a node" in said
    assert "No problem found" in said


def test_check_names_a_wrong_partition_and_a_gpu_that_does_not_work(slurm, study):
    job_env = Path(slurm["SLURM_SANDBOX_DIR"], "job.env")
    pretending = job_env.read_text()
    job_env.write_text("")
    try:
        wrong = ["--config", "cluster={partition: cpus}"]
        said = study.brewlens("check", *OPTIONS, *wrong, env=slurm, succeeds=False)
    finally:
        job_env.write_text(pretending)
    assert "2 problems" in said
    assert "--partition=cpus" in said
    assert "was granted a GPU" in said


def test_a_killed_runs_lock_stays_while_its_jobs_are_queued(slurm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in (slurm | {"BREWLENS_RUN": ""}).items():
        monkeypatch.setenv(name, value)
    mark, owner = locks.claim(submits=True).split(" ", 1)
    gone = json.loads(owner) | {"started": -100, "token": "gone"}
    lock = tmp_path / "0.output.lock"
    lock.write_text(f"{mark} {json.dumps(gone)}\n")
    job = call(slurm, "sbatch", "--parsable", "--hold", "--comment=rule_x", "--wrap=true").strip()

    said = []
    locks.release_abandoned(tmp_path, said.append)
    assert lock.exists()
    assert f"scancel {job}" in said[0]
    call(slurm, "scancel", job)
    locks.release_abandoned(tmp_path, said.append)
    assert not lock.exists()
