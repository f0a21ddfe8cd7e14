"""The workflow and `brewlens.study` give the same tables, and a run opens as a study."""

import polars as pl
from polars.testing import assert_frame_equal

import brewlens

#: It lists the files of a report.
WORKFLOW_ONLY = {"paper_index"}


def test_every_table_of_a_run_equals_the_studys(finished, monkeypatch):
    monkeypatch.chdir(finished.folder)
    settings = finished.config
    del settings["output"]
    models = {entry["name"]: entry.pop("id") for entry in settings["models"]}
    study, opened = brewlens.study(models, **settings).intervene(), brewlens.open_study("results")

    stored = {path.stem for path in finished.results.glob("tables/*.parquet")}
    assert set(study.tables) | WORKFLOW_ONLY == set(opened.tables) == stored
    drawn = {path.stem for path in finished.results.glob("figures/**/*.png")}
    assert set(study.figures) == set(opened.figures) == drawn
    assert_frame_equal(study.outcomes, opened.outcomes)
    for name in study.tables:
        table = pl.read_parquet(finished.results / f"tables/{name}.parquet")
        assert_frame_equal(study.table(name), table, abs_tol=1e-4)
        assert opened.table(name).equals(table)
