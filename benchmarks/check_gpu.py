"""Try brewlens on one GPU, with no download: its CUDA tests, the workflow and the benchmark."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
import yaml

ROOT = Path(__file__).parents[1]


class Size(NamedTuple):
    device: str
    #: The shape of the workflow's model, and more arguments for pytest and for the benchmark.
    shape: str
    tests: str
    benchmark: str


# Each job of the workflow loads its model again, so that one is small.
ON_A_CARD = Size(
    "cuda",
    "qwen2.5-coder-0.5b",
    "--numprocesses 4",
    "--shape qwen2.5-coder-7b --probe-layers 1 --circuit-pairs 8",
)
REHEARSAL = Size(
    "cpu",
    "tiny",
    "-k 'gpt2 and fast'",
    "--shape tiny --samples 8 --probe-samples 60 --probe-layers 1 --pairs 2 --sites 4 "
    "--questions 2 --arms 2 --cuts 3 --circuit-pairs 4",
)


def workflow_config(model: Path, device: str) -> dict[str, Any]:
    """A short run with a job of each experiment. The two loop tasks bring in the twins."""
    return {
        "models": [{"name": "random", "id": str(model), "device": device}],
        "tasks": ["loop", "loop_unrolled"],
        "benchmark": {"samples_per_config": 2},
        "evaluation": {"folds": 2},
        "statistics": {"resamples": 50, "permutations": 10},
        "convergence": {"epochs": 2},
        "causal": {"max_samples": 2, "max_controls": 2, "patching": {"max_samples": 2}},
        "counterfactuals": {"max_samples": 2},
        "variables": {"declared": [{"name": "loop", "labels": ["answer"]}], "max_rows": 4},
    }


def check(size: Size, folder: Path) -> list[str]:
    """Run every step, even after one has failed, and return the names of those that did."""
    model, config = folder / "model", folder / "config.yaml"
    config.write_text(yaml.safe_dump(workflow_config(model, size.device)))
    brewlens = Path(sys.executable).with_name("brewlens")
    steps = {
        "the CUDA tests": (ROOT, _module("pytest -q -m cuda", size.tests)),
        "saving a random model": (ROOT, [*_module("benchmarks.save_random", size.shape), model]),
        "the workflow": (folder, [brewlens, "run", "--cores", "all", "--configfile", config]),
        "the benchmark": (ROOT, _module("benchmarks.stages", size.benchmark)),
    }
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    if size.device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    failed = []
    for name, (cwd, command) in steps.items():
        print(f"\n== Starting {name}", flush=True)
        start = time.perf_counter()
        status = subprocess.run(command, cwd=cwd, env=env, check=False).returncode
        verdict = "FAILED" if status else "Passed"
        print(f"== {verdict}: {name}, in {time.perf_counter() - start:.0f} s", flush=True)
        failed += [name] * bool(status)
    return failed


def _module(name: str, arguments: str) -> list[str]:
    return [sys.executable, "-m", *shlex.split(f"{name} {arguments}")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at a tiny shape")
    given = parser.parse_args()
    if not (given.rehearse or torch.cuda.is_available()):
        sys.exit(
            f"torch {torch.__version__} sees no GPU, so nothing was checked. Run this on a node "
            "with a card and a CUDA build of torch, or try the steps with ARGS=--rehearse."
        )
    folder = Path(tempfile.mkdtemp(prefix="brewlens-check-gpu-"))
    if failed := check(REHEARSAL if given.rehearse else ON_A_CARD, folder):
        sys.exit(f"\nFailed: {', '.join(failed)}. The workflow's files are kept in {folder}.")
    shutil.rmtree(folder)
    print("\nAll steps passed" + (", but on the CPU." if given.rehearse else "."))


if __name__ == "__main__":
    main()
