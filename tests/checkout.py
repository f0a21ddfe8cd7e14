"""A disposable copy of the project, in which tests run the whole workflow on tiny models."""

import compileall
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import warm
import yaml

ROOT = Path(__file__).parents[1]
PARTS = "Snakefile pyproject.toml README.md LICENSE config envs profiles resources src workflow"
# The twins are the one pair of tasks that brings in every rule.
TASKS = ["loop", "loop_unrolled"]
SNAKEMAKE = ("-m", "snakemake")
BREWLENS = ("-c", "from brewlens.cli import main; main()")
GPU_RULES = {
    *("capture", "decode", "intervene", "twins", "handover", "cruxeval_generate"),
    *("probes", "probe_training", "circuits"),
}


@dataclass(frozen=True)
class PlannedJob:
    rule: str
    model: str | None
    task: str | None
    resources: dict[str, str] = field(compare=False)
    threads: int = field(compare=False)


def planned_jobs(dry_run_output):
    jobs = set()
    # The jobs of a group are indented.
    listed = re.findall(r"^( *)(?:local)?rule (\w+):\n((?:\1 +\w.*\n)+)", dry_run_output, re.M)
    for _, rule, body in listed:
        wildcards, resources = (
            dict(re.findall(r"(\w+)=([^,]+)", "".join(re.findall(rf"^ +{key}: (.*)", body, re.M))))
            for key in ("wildcards", "resources")
        )
        model, task = wildcards.get("model"), wildcards.get("task")
        threads = int("".join(re.findall(r"^ +threads: (\d+)", body, re.M)) or 1)
        jobs.add(PlannedJob(rule, model, task, resources, threads))
    return jobs


def tiny_config(*names):
    """A small run on the models that `Checkout.add_model` saves under these names."""
    return {
        "models": [{"name": name, "id": f"models/{name}", "size": 0.001} for name in names],
        "tasks": TASKS,
        "benchmark": {"samples_per_config": 5},
        "statistics": {"resamples": 50, "permutations": 10},
        "causal": {"models": "anchor", "rewrite": {"models": "anchor"}},
        "counterfactuals": {"models": "anchor"},
    }


@dataclass(frozen=True)
class Checkout:
    folder: Path

    @classmethod
    def create(cls, folder):
        folder.mkdir(exist_ok=True)
        # Once and for all copies, or each of their jobs might compile the library again.
        compileall.compile_dir(ROOT / "src", quiet=1)
        for part in PARTS.split():
            if (ROOT / part).is_dir():
                half_written = shutil.ignore_patterns("*.pyc.*")  # By another worker.
                shutil.copytree(ROOT / part, folder / part, ignore=half_written)
            else:
                shutil.copy(ROOT / part, folder)
        (folder / "slurm").symlink_to((ROOT / "slurm").readlink())
        return cls(folder)

    def copy(self, folder):
        return Checkout(shutil.copytree(self.folder, folder, symlinks=True))

    def add_model(self, name, architecture="llama", seed=0):
        from tiny import save_tiny  # Here, so that tests without a model import no torch.

        save_tiny(self.folder / "models" / name, architecture, seed=seed)

    @property
    def results(self):
        return self.folder / "results"

    @property
    def config(self):
        return yaml.safe_load((self.folder / "config/config.yaml").read_text())

    def configure(self, **keys):
        """Replace top-level keys of config/config.yaml."""
        (self.folder / "config/config.yaml").write_text(yaml.safe_dump(self.config | keys))

    def edit(self, path, line="EDITED = True"):
        source = self.folder / path
        source.write_text(f"{source.read_text()}\n{line}\n")

    def start(self, *options, env=None, output=subprocess.PIPE, program=SNAKEMAKE):
        python = warm.python() if program == SNAKEMAKE and env is None else sys.executable
        inherited = {key: value for key, value in os.environ.items() if key != "SNAKEMAKE_PROFILE"}
        own = {"PYTHONPATH": str(self.folder / "src"), "HF_HUB_OFFLINE": "1"}
        return subprocess.Popen(
            [python, *program, *options],
            cwd=self.folder,
            env=inherited | own | (env or {}),
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def brewlens(self, *options, succeeds=True, env=None):
        return self.snakemake(*options, succeeds=succeeds, env=env, program=BREWLENS)

    def snakemake(self, *options, succeeds=True, env=None, program=SNAKEMAKE):
        process = self.start(*options, env=env, program=program)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def plan(self, *options, env=None):
        """The jobs that a run would start."""
        return planned_jobs(self.snakemake("--dry-run", *options, env=env))
