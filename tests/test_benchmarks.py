"""The benchmarks still run, and their checks can fail. Nothing here asserts a speed."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import torch
import warm
from checkout import BREWLENS
from tiny import tiny_module, tiny_tokenizer

from benchmarks import check_gpu, matrix_rate, patching, stages, textbook
from benchmarks.hooked_patching import HookedPairs
from benchmarks.label_changes import label_changes
from benchmarks.rows import print_rows
from brewlens import BrewlensError
from brewlens.engine.model import Model
from brewlens.storage import parquet


@pytest.fixture
def small_bench(monkeypatch):
    sizes = "--shape tiny --dtype float32 --samples 8 --probe-samples 60 --probe-layers 1"
    sizes += " --pairs 2 --sites 4 --questions 2 --arms 2 --cuts 3 --circuit-pairs 0"
    monkeypatch.setattr(sys, "argv", ["stages", *sizes.split()])
    monkeypatch.setattr(matrix_rate, "SIDE", 64)


def test_the_check_of_a_gpu_is_rehearsed_with_every_stage_beside_a_baseline(monkeypatch, capfd):
    def run(command, **options):
        """The workflow's sixty jobs would each import the libraries again."""
        if Path(command[0]).name == "brewlens":
            command = [warm.python(), *BREWLENS, *command[1:]]
        return subprocess.run(command, check=options.pop("check"), **options)

    monkeypatch.setattr(check_gpu, "subprocess", SimpleNamespace(run=run))
    monkeypatch.setattr(sys, "argv", ["check_gpu", "--rehearse"])
    check_gpu.main()
    said = capfd.readouterr().out
    assert said.count("== Passed") == 4
    assert "report.html" in said
    rows = [line.split(" | ") for line in said.splitlines() if line.startswith("| ")][1:]
    expected = ["Capture", *["CSD"] * 3, "Skipping", "Reinjection", "Probes", "One"]
    expected += [*["Patching"] * 5, "Scoring", *["Generation"] * 2, "Steps", "Circuits"]
    assert [row[0].split()[1].rstrip(",") for row in rows] == expected
    assert all(row[5].endswith("×") for row in rows[:-1])
    assert float(rows[0][3]) >= float(rows[0][2]), "the first run stands beside the best"


def test_the_check_of_a_gpu_fails_without_one_and_names_each_step_that_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["check_gpu"])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="sees no GPU, so nothing was checked"):
        check_gpu.main()

    def run(command, **_):
        return SimpleNamespace(returncode=int("pytest" in command or "run" in command))

    monkeypatch.setattr(check_gpu.subprocess, "run", run)
    assert check_gpu.check(check_gpu.ON_A_CARD, tmp_path) == ["the CUDA tests", "the workflow"]


def test_the_share_of_the_matrix_rate_counts_the_products_that_are_made():
    model = Model(tiny_module(layers=2), tiny_tokenizer())
    block, (ids,) = model.structure.blocks[0], model.encode(["x = 1 + 2"])
    attention, mlp = (
        sum(weight.numel() for weight in part.parameters() if weight.ndim == 2)
        for part in (block.self_attn, block.mlp)
    )
    # The last block's MLP, like the head, sees the last token alone.
    weights = len(ids) * (2 * attention + mlp) + mlp + model.module.lm_head.weight.numel()
    assert matrix_rate.counted(model, lambda: model.capture(["x = 1 + 2"]), 1) == 2 * weights


def test_patching_with_other_results_stops_the_benchmark(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["patching", "--shape", "tiny", "--pairs", "2"])
    plain = HookedPairs.patched
    monkeypatch.setattr(HookedPairs, "patched", lambda *args: plain(*args) + 0.01)
    with pytest.raises(AssertionError, match="results differ"):
        print_rows("", patching.add_arguments, patching.compare)


def test_a_baseline_with_other_results_stops_the_benchmark(small_bench, monkeypatch):
    plain = textbook.capture
    monkeypatch.setattr(textbook, "capture", lambda *args: plain(*args) * 1.01)
    with pytest.raises(AssertionError, match="results differ"):
        stages.main()


def test_label_changes_count_blanks_and_ignore_row_order(tmp_path):
    def run(name, *rows):
        frame = pl.DataFrame(rows, ["id", "output", "fpcl", "fjc", "outcome"], orient="row")
        parquet.write(frame, tmp_path / name / "loop.parquet", {})
        return tmp_path / name

    first = run("first", ("a", "1", 0, 5, "resolved"), ("b", "2", 3, None, "unresolved"))
    second = run("second", ("b", "2", 2, None, "unresolved"), ("a", "1", 1, None, "unresolved"))
    assert label_changes(first, second).rows() == [("loop", 2, 0, 2, 1, 1)]
    with pytest.raises(BrewlensError, match="other samples"):
        label_changes(first, run("third", ("c", "1", 0, 5, "resolved")))
