"""Result files: lossless, atomic, and loud about damage."""

import csv
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from brewlens import BrewlensError
from brewlens.report.tables import write_table
from brewlens.storage import parquet
from brewlens.storage.hidden import WRITE_OPTIONS, HiddenStates, hidden_table
from brewlens.storage.lens_files import lens_frame, read_lens

FRAME = pl.DataFrame({"id": [f"s{i}" for i in range(500)], "value": np.arange(500.0)})


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "result.parquet"
    parquet.write(FRAME, path, {"seed": 7})
    return path


def test_version_and_provenance_travel_with_the_file(stored):
    assert pq.read_metadata(stored).metadata[b"brewlens.format_version"] == b"1"
    assert parquet.provenance(stored)["seed"] == 7
    assert parquet.provenance(stored)["packages"]["polars"] == pl.__version__
    assert pl.read_parquet(stored).equals(FRAME)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda _: b"", lambda data: data[:99] + b"?!" + data[101:]]
)
def test_damage_is_reported_with_the_files_name(stored, damage):
    stored.write_bytes(damage(stored.read_bytes()))
    with pytest.raises(BrewlensError, match=r"result\.parquet is truncated or damaged"):
        parquet.read(stored)


def test_a_newer_format_is_refused(stored, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(parquet, "FORMAT_VERSION", parquet.FORMAT_VERSION + 1)
        parquet.write(FRAME, stored, {})
    with pytest.raises(BrewlensError, match=r"result\.parquet has format version.*Upgrade"):
        parquet.read(stored)


def test_a_full_disk_names_the_file_and_keeps_the_old_one(stored):
    program = """
import resource, sys, pathlib, numpy, polars
from brewlens.storage import parquet
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
frame = polars.DataFrame({"x": numpy.random.default_rng(0).random(10_000)})
parquet.write(frame, pathlib.Path(sys.argv[1]), {})
"""
    run = subprocess.run([sys.executable, "-c", program, stored], capture_output=True, text=True)
    assert f"Cannot write {stored}" in run.stderr
    assert list(stored.parent.iterdir()) == [stored]
    assert parquet.read(stored).equals(FRAME)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_hidden_states_come_back_bit_for_bit(tmp_path, bfloat16):
    rng = np.random.default_rng(0)
    hidden = (rng.normal(size=(9, 3, 5)) * 10.0 ** rng.integers(-30, 30, (9, 3, 5))).astype("f")
    if bfloat16:
        hidden = (hidden.view(np.uint32) & 0xFFFF0000).view(np.float32)
    ids, path = [f"s{i}" for i in range(9)], tmp_path / "hidden.parquet"
    table = hidden_table(ids, hidden, bfloat16)
    with parquet.writer(path, table.schema, {}, **WRITE_OPTIONS) as sink:
        sink.write_table(table, row_group_size=4)
    states = HiddenStates(path)
    np.testing.assert_array_equal(states.layer(1), hidden[:, 1])
    np.testing.assert_array_equal(states.take(["s8", "s0", "s5", "s0"]), hidden[[8, 0, 5, 0]])
    np.testing.assert_array_equal(np.concatenate([part for _, part in states.shards()]), hidden)
    assert states.take([]).shape == (0, 3, 5)
    with pytest.raises(BrewlensError, match="no sample 'other'"):
        states.take(["other"])


def test_lens_files_have_a_row_per_sample_and_layer(tmp_path):
    probs, path = np.arange(24, dtype="f").reshape(2, 3, 4), tmp_path / "lens.parquet"
    parquet.write(lens_frame(["a", "b"], probs=probs, mass=probs[..., 0]), path, {})
    assert pl.read_parquet(path).row(4) == ("b", 1, [16, 17, 18, 19], 16)
    _, (lists, scalars) = read_lens(path, ["probs", "mass"], pl.Series(["b", "a"]))
    np.testing.assert_array_equal(lists, probs[::-1])
    np.testing.assert_array_equal(scalars, probs[::-1, :, 0])


def test_exported_text_stays_text(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-3", "</td><script>", None]
    frame = pl.DataFrame({"=level": texts, "share": [0.5, -0.25, float("nan"), None, 1.0]})
    write_table(frame, tmp_path / "t.csv", {})
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=level", "'=1+1", "' @SUM(A1)", "-3", texts[3], ""]
    assert [row[1] for row in rows[1:]] == ["0.5", "-0.25", "", "", "1.0"]
    assert "<script>" not in (tmp_path / "t.html").read_text()
    assert parquet.read(tmp_path / "t.parquet")["=level"].to_list() == texts
