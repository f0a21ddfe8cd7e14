"""What jobs ask of a cluster or of one machine. tests/proofs/prove_slurm.py submits them."""

import shutil

import pytest
import yaml
from checkout import GPU_RULES, Checkout

SITE = {"account": "lab", "partition": "cpu", "gpu_partition": "gpu"}


@pytest.fixture(scope="module")
def paper_jobs(tmp_path_factory):
    checkout = Checkout.create(tmp_path_factory.mktemp("paper"))
    checkout.configure(cluster=SITE)
    return checkout.plan("--profile", "slurm")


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
        benchmarked = on_gpu and job.rule not in {"cruxeval_generate", "probe_training"}
        assert (10 <= int(job.resources["runtime"]) < 60) == benchmarked, job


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


@pytest.mark.parametrize(("tasks", "threads"), [(["loop"], 4), (["loop", "computing"], 2)])
def test_on_one_machine_capture_shares_the_cores_unless_it_is_alone(fresh, tasks, threads):
    fresh.configure(tasks=tasks)
    jobs = fresh.plan("--cores", "4")
    assert [job.threads for job in jobs if job.rule == "capture"] == [threads] * len(tasks)
