"""Wall time and memory of every rule that reads stored records, at the paper's size.

The records are simulated: their tables and figures show layout and cost, and are never results.
"""

import argparse
import csv
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from simulated_interventions import write_interventions, write_rewrites
from whole_run import watch

from brewlens.core.config import validated

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from synthetic import write_results  # noqa: E402

#: The rules whose outputs are simulated.
UPSTREAM = {
    *("download", "cue_bench", "dataset", "generator", "folds", "capture", "decode", "csd"),
    *("probes", "probe_training", "intervene", "twins", "sparsity"),
}
#: Table 1, in the order of config/paper.yaml.
LAYERS = [24, 28, 36, 28, 48, 24, 28, 36, 28, 28, 28, 36, 36, 32, 32, 32]


def simulate(folder: Path, samples_per_config: int, n_models: int) -> dict[str, Any]:
    """Write the records and return the config that goes with them."""
    paper = yaml.safe_load((ROOT / "config" / "paper.yaml").read_bytes())
    models = paper["models"][:n_models]
    names = [model["name"] for model in models]
    traits = {
        model["name"]: {"id": model["id"], "layers": layers}
        | {"skill": 0.65 + 0.2 * np.log10(model["size"]), "parameters": int(1e9 * model["size"])}
        for model, layers in zip(models, LAYERS, strict=False)
    }
    config = paper | {
        "models": [m if m.get("base") in names else m | {"base": None} for m in models],
        "anchor": paper["anchor"] if paper["anchor"] in names else names[0],
        "benchmark": {"samples_per_config": samples_per_config},
        "convergence": {"epochs": 0},
        "cruxeval": {"enabled": False},
    }
    results = write_results(folder / "results", traits, samples_per_config=samples_per_config)
    causal = validated(config, ROOT / "workflow" / "schemas")["causal"]
    for name in names:
        write_rewrites(results, name)
    write_interventions(results, config["anchor"], causal)
    # The labels were wanted for the interventions. Making them is part of the analysis.
    shutil.rmtree(results / "outcomes")
    (results / "outcomes.parquet").unlink()
    return config


def analyse(folder: Path, cores: int) -> tuple[float, float]:
    """Seconds, and the peak of the summed resident GB of Snakemake and its jobs."""
    snakemake = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-d", folder]
    snakemake += ["--configfile", folder / "config.yaml", "--cores", str(cores), "--no-hooks"]
    listed = subprocess.run(
        [*snakemake, "--list-rules"], capture_output=True, text=True, check=True
    )
    rules = {line.split()[0] for line in listed.stdout.splitlines() if line.strip()} - UPSTREAM
    with (folder / "snakemake.log").open("w") as log:
        command = [*snakemake, "--keep-going", "--allowed-rules", *rules]
        status, seconds, peak_gb = watch(command, stdout=log, stderr=subprocess.STDOUT)
    if status:
        sys.exit((folder / "snakemake.log").read_text()[-4000:])
    return seconds, peak_gb


def job_seconds(timings: Path) -> dict[str, list[float]]:
    """Each rule's jobs, from Snakemake's benchmark files."""
    seconds = defaultdict(list)
    for path in timings.rglob("*.tsv"):
        (row,) = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
        seconds[path.relative_to(timings).parts[0].removesuffix(".tsv")].append(float(row["s"]))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples-per-config", type=int, default=150, help="the paper's: 150")
    parser.add_argument("--models", type=int, default=16, choices=range(1, 17), metavar="1..16")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a new folder to work in and leave behind")
    given = parser.parse_args()
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists. Simulated records must not mix with others.")
    with tempfile.TemporaryDirectory(prefix="brewlens-scale-") as scratch:
        folder = (given.keep or Path(scratch)).absolute()
        config = simulate(folder, given.samples_per_config, given.models)
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        seconds, peak_gb = analyse(folder, given.cores)
        rules = sorted(job_seconds(folder / "results/timings").items(), key=lambda r: -sum(r[1]))
        report_mb = (folder / "results/report.html").stat().st_size / 1e6
    print(f"Simulated: {given.models} models x {6 * 27 * given.samples_per_config:,} samples")
    print(f"{platform.machine()}, {given.cores} of {os.cpu_count()} cores")
    print(f"Wall time {seconds:.0f} s, peak memory {peak_gb:.1f} GB, report {report_mb:.0f} MB\n")
    print("| Rule | Jobs | Seconds in all |\n|---|--:|--:|")
    for rule, jobs in rules[:12]:
        print(f"| `{rule}` | {len(jobs)} | {sum(jobs):.0f} |")


if __name__ == "__main__":
    main()
