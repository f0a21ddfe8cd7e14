"""The upgrade step of docs/reruns.md, on a run that the last release made."""

import io
import shutil
import subprocess
import tarfile

import polars as pl
import pytest
from checkout import PARTS, ROOT, Checkout, tiny_config

from brewlens.storage.records import fingerprint

RELEASE = "04347df"
ROWS = [{"prompt": f"x = {n}\nx is ", "answer": n % 2} for n in range(20)]


def test_an_upgrade_keeps_the_passes_of_unchanged_prompts_and_reruns_the_analysis(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("BREWLENS_FORK", "0")  # That release's own servers do not go with ours.
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This copy of the project has no history.")
    run = Checkout(tmp_path / "run")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(run.folder, filter="data")
    for name in ("same", "edited"):
        pl.DataFrame(ROWS).write_csv(run.folder / f"{name}.csv")
    config = tiny_config("tiny") | {
        "tasks": ["loop"],
        "benchmark": {"samples_per_config": 1},
        "datasets": [{"name": name, "path": f"{name}.csv"} for name in ("same", "edited")],
        "evaluation": {"folds": 2},
        "causal": {"models": []},
        "counterfactuals": {"models": []},
    }
    run.add_model("tiny")
    run.configure(**config)
    findings = run.results / "tables/findings.parquet"
    target = str(findings.relative_to(run.folder)), "--cores", "2"
    run.snakemake(*target)
    assert "erasure" not in pl.read_parquet(findings)["claim"]
    passes = ["states/tiny/loop/hidden.parquet", "lenses/tiny/same/decoded.parquet"]
    stored = [fingerprint(run.results / name) for name in passes]

    for part in PARTS.split():
        if (ROOT / part).is_dir():
            shutil.rmtree(run.folder / part)
    (run.folder / "slurm").unlink()
    Checkout.create(run.folder).configure(**config)
    pl.DataFrame(ROWS[::-1]).write_csv(run.folder / "edited.csv")
    assert "first run the target `upgrade`" in run.snakemake("--dry-run", *target)

    said = run.snakemake("upgrade", "--cores", "2")
    assert "Kept 4 of 6 stored passes" in said
    assert "lenses/tiny/edited/decoded.parquet will rerun" in said
    assert "`upgrade`" not in run.snakemake("--dry-run", *target)
    planned = {(job.rule, job.task) for job in run.plan(*target)}
    assert {task for rule, task in planned if rule in ("capture", "decode")} == {"edited"}
    assert {("probes", "loop"), ("csd", "same"), ("findings", None)} <= planned
    retargeted = run.plan(*target, "--config", "csd={target: x}")
    assert ("decode", "loop") in {(job.rule, job.task) for job in retargeted}

    run.snakemake(*target)
    assert [fingerprint(run.results / name) for name in passes] == stored
    assert "erasure" in pl.read_parquet(findings)["claim"]
    assert run.plan(*target) == set()
