"""What jobs ask of a cluster or of one machine. tests/proofs/prove_slurm.py submits them."""

import shutil
import sys
from collections import Counter

import pytest
import yaml
from checkout import GPU_RULES, Checkout

from brewlens.workflow.check.plan import read_plan
from brewlens.workflow.check.site import sbatch_options

SITE = {"account": "lab", "partition": "cpu", "gpu_partition": "gpu"}


@pytest.fixture(scope="module")
def paper_jobs(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("paper"))
    checkout.configure(cluster=SITE)
    return checkout.plan("--profile", "slurm")


def submissions(checkout, monkeypatch, *options):
    """What would be sent to SLURM, where a model's tasks are one job."""
    monkeypatch.chdir(checkout.folder)
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(checkout.folder / "src"))
    plan = read_plan([sys.executable, "-m", "snakemake", "--profile", "slurm", *options])
    assert plan.refusal is None
    return plan.submissions


def capture_resources(jobs, model):
    resources = next(job for job in jobs if (job.rule, job.model) == ("capture", model)).resources
    return [int(resources[key]) for key in ("mem_mb", "runtime", "gpu")]


def test_the_literal_command_plans_the_papers_study(paper_jobs):
    def models(rule):
        return [job.model for job in paper_jobs if job.rule == rule]

    assert len(models("capture")) == len(models("probes")) == 16 * 6
    assert len(models("download")) == len(models("cruxeval_generate")) == 20
    assert models("twins") == ["qwen2.5-coder-7b"]
    assert models("report") == [None]


def test_only_gpu_rules_ask_for_a_gpu_and_every_job_follows_the_site(paper_jobs):
    for job in (job for job in paper_jobs if job.rule != "all"):
        on_gpu = job.rule in GPU_RULES
        assert ("gpu" in job.resources) == on_gpu, job
        assert job.resources["slurm_partition"] == ("gpu" if on_gpu else "cpu"), job
        assert job.resources["slurm_account"] == "lab", job
        assert int(job.resources["mem_mb"]) >= 6000, job
        benchmarked = on_gpu and job.rule not in {"cruxeval_generate", "probe_training", "handover"}
        assert (10 <= int(job.resources["runtime"]) < 60) == benchmarked, job


def test_the_papers_study_is_at_most_100_gpu_jobs_each_sized_for_its_tasks_in_turn(
    fresh, monkeypatch, paper_jobs
):
    jobs = [job for job in submissions(fresh, monkeypatch) if "gpu" in job["resources"]]
    assert len(jobs) <= 100
    assert max(Counter((job["model"], *job["rules"]) for job in jobs).values()) == 1
    for job in jobs:
        own = [j for j in paper_jobs if j.model == job["model"] and j.rule in job["rules"]]
        asked = job["resources"]
        assert (asked["gpu"], asked["nodes"], asked["threads"]) == (1, 1, 8), job
        assert asked["mem_mb"] == max(int(j.resources["mem_mb"]) for j in own), job
        assert asked["runtime"] == sum(int(j.resources["runtime"]) for j in own), job
        assert 3 * asked["runtime"] <= 24 * 60, job  # The last attempt still fits a day.


def test_a_targeted_rerun_submits_only_its_own_job(rerun, monkeypatch):
    options = ["--configfile", "config/config.yaml", "--until", "decode"]
    (rerun.results / "lenses/second/loop/decoded.parquet").unlink()
    (job,) = submissions(rerun, monkeypatch, *options)
    assert (job["rules"], job["model"], job["resources"]["runtime"]) == (["decode"], "second", 11)


@pytest.mark.parametrize(
    ("site", "expected"),
    [({"gpu_type": "a100"}, "--gpus=a100:2"), ({"gres": True}, "--gres=gpu:2")],
)
def test_several_gpus_are_asked_for_on_one_node_in_the_sites_words(
    fresh, monkeypatch, site, expected
):
    fresh.configure(cluster=site | {"gpu_memory_gb": 24})
    target = "results/lenses/qwen2.5-coder-14b/loop/decoded.parquet"
    (job,) = submissions(fresh, monkeypatch, target)
    options = sbatch_options(job["resources"])
    assert [option for option in options if "gpu" in option] == [expected]
    assert "--nodes=1" in options


def test_an_override_of_gpus_reaches_a_gres_site_in_its_words(fresh, monkeypatch):
    fresh.configure(cluster={"gres": True, "gpu_type": "a100"})
    target = "results/outcomes/qwen2.5-coder-7b/loop.parquet"
    jobs = submissions(fresh, monkeypatch, target, "--set-resources", "capture:gpu=2")
    asked = {
        tuple(job["rules"]): [word for word in sbatch_options(job["resources"]) if "gpu" in word]
        for job in jobs
    }
    assert asked[("capture", "decode")] == ["--gres=gpu:a100:2"]
    assert asked[("probes",)] == ["--gres=gpu:a100:1"]


def test_resources_follow_the_size_and_grow_on_retry(fresh, paper_jobs):
    small, large = (capture_resources(paper_jobs, f"qwen2.5-coder-{n}b") for n in (0.5, 14))
    assert small[0] < 28_000 < large[0]  # 14B parameters in bfloat16 are 28 GB.
    assert small[1] < large[1]
    target = "results/states/qwen2.5-coder-14b/loop/hidden.parquet"
    for options in (["--attempt", "2"], ["--config", "cluster={gpu_memory_gb: 24}"]):
        jobs = fresh.plan(target, "--profile", "slurm", *options)
        grown = capture_resources(jobs, "qwen2.5-coder-14b")
        assert (large[2], grown[2]) == (1, 2)
        assert (grown[0] > large[0] and grown[1] > large[1]) == ("--attempt" in options)


def test_another_config_takes_the_papers_place_and_a_cpu_model_gets_no_gpu(fresh, tmp_path):
    mine = {"models": [{"name": "mine", "id": "lab/mine", "device": "cpu"}]}
    (fresh.folder / "mine.yaml").write_text(yaml.safe_dump(mine))
    overlays = ["mine.yaml", "config/released.yaml"]
    for tool in ("which", "bash"):  # A PATH without SLURM's commands: a dry run needs none.
        (tmp_path / tool).symlink_to(shutil.which(tool))
    jobs = fresh.plan("--profile", "slurm", "--configfile", *overlays, env={"PATH": str(tmp_path)})
    assert {job.model for job in jobs} == {"mine", None}
    assert not [job for job in jobs if "gpu" in job.resources or "cruxeval" in job.rule]
    assert all(int(job.resources["runtime"]) >= 60 for job in jobs if job.rule == "capture")


def test_probes_are_told_the_models_device(fresh):
    fresh.configure(models=[{"name": "mine", "id": "lab/mine", "device": "cpu"}])
    targets = [f"results/lenses/mine/loop/{name}.parquet" for name in ("probe", "probe_training")]
    lines = fresh.snakemake("--dry-run", "--printshellcmds", *targets).splitlines()
    for rule in ("probes", "probe_training"):
        (command,) = (line for line in lines if f"passes.{rule}:{rule}" in line)
        assert '"device": "cpu"' in command


@pytest.mark.parametrize(("tasks", "threads"), [(["loop"], 4), (["loop", "computing"], 2)])
def test_on_one_machine_capture_shares_the_cores_unless_it_is_alone(fresh, tasks, threads):
    fresh.configure(tasks=tasks)
    jobs = fresh.plan("--cores", "4")
    assert [job.threads for job in jobs if job.rule == "capture"] == [threads] * len(tasks)
