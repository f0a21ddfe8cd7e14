"""The whole workflow with `--sdm conda`, in envs built from envs/: `make test-conda`."""

import json
import os
import shutil

import pytest
from checkout import ROOT, Checkout, tiny_config

# The envs take minutes and gigabytes, so they are kept between runs.
ENVS = os.environ.get("SNAKEMAKE_CONDA_PREFIX", str(ROOT / ".conda/envs"))
IN_CONDA = ["--cores", "2", "--sdm", "conda", "--conda-prefix", ENVS]
ITEM = {"id": "sample_0", "code": "def f(x):\n    return x + 1", "input": "1", "output": "2"}
# Put in a module that every job imports, it records where each job's code came from.
WITNESS = """
import atexit, importlib.util, json, os, sys

@atexit.register
def _testify():
    if sys.argv[0].endswith(".py") and "scripts" in sys.argv[0]:
        files = [getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values()]
        seen = {
            "rule": json.loads(sys.argv[4]).get("stage", sys.argv[1]).rpartition(":")[2],
            "prefix": sys.prefix,
            "files": [file for file in files if file and os.path.isabs(file)],
            "torch": importlib.util.find_spec("torch") is not None,
        }
        with open(f"witness/{os.getpid()}.json", "w") as record:
            json.dump(seen, record)
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    assert shutil.which("conda"), "`--sdm conda` needs conda on the PATH."
    checkout = Checkout.create(tmp_path_factory.mktemp("conda"))
    checkout.add_model("tiny", "qwen2")
    (checkout.folder / "items.jsonl").write_text(json.dumps(ITEM) + "\n")
    cruxeval = {"enabled": True, "data": "items.jsonl", "items": 1, "max_new_tokens": 4}
    checkout.configure(**tiny_config("tiny"), cruxeval=cruxeval)
    checkout.edit("src/brewlens/core/errors.py", WITNESS)
    (checkout.folder / "witness").mkdir()
    checkout.snakemake(*IN_CONDA)
    return checkout


@pytest.fixture(scope="module")
def jobs(checkout):
    return [json.loads(path.read_text()) for path in checkout.folder.glob("witness/*.json")]


def test_the_run_reaches_the_report_and_is_then_up_to_date(checkout):
    assert (checkout.results / "report.html").exists()
    assert checkout.plan(*IN_CONDA) == set()


def test_every_job_ran_the_edited_library_and_otherwise_only_its_envs_packages(checkout, jobs):
    assert {"download", "capture", "probes", "cruxeval_generate"} <= {job["rule"] for job in jobs}
    for job in jobs:
        assert job["prefix"].startswith(ENVS)
        allowed = (job["prefix"], str(checkout.folder))
        assert [file for file in job["files"] if not file.startswith(allowed)] == [], job["rule"]


def test_analysis_rules_have_no_torch(jobs):
    has_torch = {job["rule"]: job["torch"] for job in jobs}
    assert has_torch["capture"]
    assert not has_torch["label_outcomes"]
