"""`brewlens check` names every problem at once. tests/proofs/prove_site.py has a real SLURM."""

import shutil

import hub
import pyarrow.parquet as pq
import pytest
from checkout import tiny_config

from brewlens.workflow.check.disk import check_disks, results_bytes
from brewlens.workflow.check.ledger import Ledger


def test_every_problem_is_named_in_one_go(fresh, tiny_folder, tmp_path):
    shutil.copytree(tiny_folder(), fresh.folder / "models/good")
    rows = "".join(f"x = {n};,{['overlong', 'unheardof'][n % 2]}\n" for n in range(10))
    (fresh.folder / "words.csv").write_text(f"prompt,answer\n{rows}")
    (fresh.folder / "few.csv").write_text("prompt,answer\nx = ,1\ny = ,2\n")
    config = tiny_config("good")
    config["models"] += [{"name": "locked", "id": "gated/model"}, {"name": "typo", "id": "no/such"}]
    fresh.configure(
        **config,
        datasets=[
            {"name": "absent", "path": "absent.csv"},
            {"name": "few", "path": "few.csv"},
            {"name": "words", "path": "words.csv", "answers": ["overlong", "unheardof"]},
            {"name": "chat", "path": "words.csv", "chat": True},
            {"name": "open", "path": "words.csv", "answers": "open"},
        ],
        tuned_lens={"text": "absent.txt"},
    )
    with hub.serve({"gated/model": {"main": {"config.json": b"{}"}}}, tmp_path) as env:
        said = fresh.brewlens("check", env=env, succeeds=False)
    assert "ok      tokens of good on loop\n" in said
    assert "ok      tokens of good on words\n" in said
    assert "ok      tokens of good on open\n" in said
    summary = said.split("6 problems would stop the run.")[1]
    causes = ("absent.csv", "too few samples", "no chat template", "absent.txt", "is gated")
    for cause in (*causes, "no/such"):
        assert cause in summary
    assert not fresh.results.exists()


def test_a_bad_config_is_refused_before_anything_is_loaded(fresh):
    said = fresh.brewlens("check", "--config", "probes={C: 1}", succeeds=False)
    assert "did you mean 'probe'" in said


def test_the_estimate_of_disk_space_is_near_what_a_run_stores(finished, tmp_path):
    path = finished.results / "states/first/loop/hidden.parquet"
    layers = list(pq.read_schema(path))[1:]
    shape = {"first": sum(layer.type.byte_width for layer in layers)}
    rows = {"loop": pq.read_metadata(path).num_rows}
    assert results_bytes(tmp_path, shape, rows) == pytest.approx(2.1 * path.stat().st_size, rel=0.1)
    assert results_bytes(finished.results, shape, rows) == 0


def test_folders_on_one_disk_share_its_room(tmp_path):
    most = int(0.7 * shutil.disk_usage(tmp_path).free)
    ledger = Ledger(print)
    check_disks(ledger, {tmp_path / "results": most})
    assert not ledger.problems
    check_disks(ledger, {tmp_path / "results": most, tmp_path / "cache": most})
    assert "Too little room" in ledger.summary()
