"""A job that forks from a warm server behaves as one with a Python of its own."""

import json
import os
import signal
import subprocess
import sys

import polars as pl
import psutil
import pytest
from checkout import tiny_config

from brewlens.workflow.warm import pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks its jobs.")

# No script imports `wave`, so having it shows that the job came from a server.
TELL = """
import json, os, sys
print(json.dumps(["wave" in sys.modules, sys.argv[1:], os.getcwd(), os.environ["SAID"], input()]))
print("to the other stream", file=sys.stderr)
sys.exit(3)
"""
WAIT = """
import os, time
try:
    print(os.getpid(), flush=True)
    time.sleep(60)
finally:
    print("cleaned up")
"""


@pytest.fixture
def start(tmp_path):
    """Starts a script as the workflow does, with servers for `jobs` jobs of one thread."""
    pools = []

    def started(code, *arguments, jobs=3, threads=1, libraries=("wave",)):
        pools.append(pool.Pool([("script", 1, libraries)] * jobs))
        (tmp_path / "script.py").write_text(code)
        return subprocess.Popen(
            [*pools[-1].python, "script.py", *arguments],
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "SAID": "é"},
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )

    started.pools = pools
    yield started
    for servers in pools:
        servers.close()


@pytest.mark.parametrize(
    ("how", "forked"), [({}, True), ({"jobs": 2}, False), ({"threads": 2}, False)]
)
def test_a_job_has_its_own_arguments_streams_and_status(start, tmp_path, how, forked):
    job = start(TELL, "a b", "$x", **how)
    told, errors = job.communicate("typed\n")
    assert json.loads(told) == [forked, ["a b", "$x"], str(tmp_path), "é", "typed"]
    assert (errors, job.returncode) == ("to the other stream\n", 3)


def test_an_exception_gives_its_traceback(start):
    job = start("1 / 0")
    assert "ZeroDivisionError" in job.communicate()[1]
    assert job.returncode == 1


def test_no_job_forks_beside_a_gpu(start, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("class cuda:\n    device_count = lambda: 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    told, _ = start(TELL, libraries=("wave", "torch")).communicate("\n")
    assert json.loads(told)[0] is False


def test_a_killed_job_is_reported_as_a_shell_would(start):
    job = start(WAIT)
    os.kill(int(job.stdout.readline()), signal.SIGKILL)
    assert "Killed" in job.communicate()[1]
    assert job.returncode == 137


def test_a_job_ends_with_its_caller(start):
    with start(WAIT) as job:
        worker = psutil.Process(int(job.stdout.readline()))
        assert start.pools[0].workers([psutil.Process(job.pid), psutil.Process()]) == [worker]
        job.kill()
        worker.wait(timeout=30)
        assert job.stdout.read() == ""


def test_an_interrupted_job_cleans_up(start):
    job = start(WAIT)
    for process in (int(job.stdout.readline()), job.pid):  # As Ctrl-C does.
        os.kill(process, signal.SIGINT)
    assert job.communicate()[0] == "cleaned up\n"
    assert job.returncode == 130


def test_servers_end_with_a_killed_run(tmp_path):
    code = f"import {pool.__name__} as p; p.Pool([('s', 1, ())] * 3); print(flush=True); input()"
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], env=env, **pipes) as run:
        run.stdout.readline()
        assert len(psutil.Process(run.pid).children()) == 1
        run.kill()
        assert run.communicate(timeout=30)[0] == b""  # The server holds this stream too.


def test_a_run_forks_its_jobs_and_stores_the_same(finished, fresh):
    fresh.add_model("first", "qwen2")
    fresh.configure(**tiny_config("first"))
    fresh.edit("workflow/scripts/model_pass.py", "import sys; print(sys.orig_argv)")
    outcomes = [f"outcomes/first/{task}.parquet" for task in ("loop", "loop_unrolled")]
    env = {"CUDA_VISIBLE_DEVICES": "", pool.SWITCH: "1"}
    said = fresh.snakemake("--cores", "2", *(f"results/{path}" for path in outcomes), env=env)

    assert "Traceback" not in said
    assert "server.py" in (fresh.results / "logs/capture/first/loop.log").read_text()
    for path in outcomes:
        assert pl.read_parquet(fresh.results / path).equals(
            pl.read_parquet(finished.results / path)
        )
    # The shell and the client alone have some 20 MB.
    timing = pl.read_csv(fresh.results / "timings/capture/first/loop.tsv", separator="\t")
    assert timing["max_rss"].item() > 200
