"""Results stored in format 1 open, whole. Never regenerate the fixture: add another beside it."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from brewlens.lenses.probe_weights import read_probes
from brewlens.outcomes.labels import label_frame
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import parquet
from brewlens.storage.hidden import HiddenStates

# Part of a run of a tiny random model, so the numbers mean nothing.
RESULTS = Path(__file__).parent / "fixtures" / "format-1"
FILES = sorted(RESULTS.rglob("*.parquet"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(RESULTS)))
def test_every_row_and_column_is_read(path):
    assert pq.read_metadata(path).metadata[b"brewlens.format_version"] == b"1"
    raw = pl.read_parquet(path)
    assert parquet.read(path).select(raw.columns).equals(raw)
    assert "brewlens" in parquet.provenance(path)["packages"]


def test_stored_lenses_give_the_stored_outcomes():
    stored = parquet.read(RESULTS / "outcomes" / "first" / "loop.parquet")
    found = label_frame(read_trajectories(RESULTS, "first", "loop"), Criteria())
    assert stored.height == 135
    assert found.select(stored.columns).equals(stored)


def test_stored_probes_on_stored_states_give_the_stored_lens():
    traced = read_trajectories(RESULTS, "first", "loop")
    folds = traced.samples.join(
        parquet.read(RESULTS / "folds" / "loop.parquet"), on="id", maintain_order="left"
    )
    held = (folds["fold"] == 2).to_numpy()
    hidden = HiddenStates(RESULTS / "states/first/loop/hidden.parquet").take(folds["id"])
    probes = read_probes(RESULTS / "lenses/first/loop/probe_weights.parquet", fold=2)
    np.testing.assert_allclose(probes.predict_proba(hidden[held]), traced.probe[held], atol=1e-4)
