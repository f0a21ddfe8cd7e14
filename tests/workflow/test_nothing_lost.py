"""A user's files survive a run, and a result is of the files that its record names."""

import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from checkout import ROOT

import brewlens
from brewlens.core.config import validated
from brewlens.core.installation import SCHEMAS
from brewlens.data.files.finding import data_digest
from brewlens.storage import layout
from brewlens.storage.ownership import OwnFiles
from brewlens.workflow.job import Job
from brewlens.workflow.outdated import set_aside


def touched(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return [folder / name for name in names]


def test_a_run_refuses_to_replace_a_users_file_and_works_beside_it(fresh):
    fresh.configure(output=".", tasks=["loop"], benchmark={"samples_per_config": 1})
    mine = touched(fresh.folder, "config.json", "figures/difficulty.png", "logs/report.log")
    fresh.snakemake("benchmark/loop.parquet", "--cores", "1")
    # By now the folder holds results, which vouch for no file beside them.
    printed = fresh.snakemake("--cores", "1", succeeds=False)
    assert "would replace config.json, logs/report.log, which" in printed
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not list(fresh.folder.glob(".brewlens-*"))


def test_only_our_unwanted_tables_and_figures_are_set_aside(tmp_path):
    unwanted = ["figures/b/flows.png", "tables/twins.csv"]
    wanted, mine = touched(tmp_path, "figures/a/flows.png", "figures/flows.png")
    own = OwnFiles(tmp_path)
    own.add([wanted, *touched(tmp_path, "lenses/b/flows.parquet", *unwanted)])
    assert set_aside(own, {wanted}) == [tmp_path / "outdated" / name for name in unwanted]
    assert sorted(tmp_path.glob("figures/*")) == [wanted.parent, mine]
    assert touched(tmp_path, unwanted[1])[0] not in OwnFiles(tmp_path)


def test_no_list_reaches_outside_its_folder(tmp_path):
    outside, inside = touched(tmp_path, "thesis.tex", "results/summary.txt")
    touched(inside.parent, layout.OWN_FILES)[0].write_text(f"../thesis.tex\n{outside}\nsummary.txt")
    assert list(OwnFiles(inside.parent)) == [inside]


@pytest.mark.parametrize("lacking", ["records/files.txt", "records"])
def test_all_that_an_earlier_release_made_is_ours(finished, tmp_path, lacking):
    """The first release kept no records, and the second no list."""
    made = {path.relative_to(finished.results) for path in OwnFiles(finished.results)}
    there = {p.relative_to(finished.results) for p in finished.results.rglob("*") if p.is_file()}
    assert {str(path) for path in there - made if path.suffix != ".dtype"} == {layout.OWN_FILES}

    folder = shutil.copytree(finished.results, tmp_path / "results")
    (folder / lacking).rename(tmp_path / "gone")
    touched(folder, "notes.md", "tables/mine.csv", "logs/training.log", "models/mine.json")
    kept = {path for path in made if not path.is_relative_to(lacking)}
    assert {path.relative_to(folder) for path in OwnFiles(folder)} == kept


def test_data_that_changed_since_the_run_was_planned_are_refused(tmp_path):
    rows = tmp_path / "rows.csv"
    shutil.copy(ROOT / "resources/examples/predicates.csv", rows)
    config = {"models": [{"name": "m", "id": "m"}], "datasets": [{"name": "a", "path": str(rows)}]}
    (entry,) = validated(config, SCHEMAS)["datasets"]
    settings = entry | {"levels": None, "content": data_digest(str(rows), None)}
    files = {"wildcards": {}, "named_inputs": {}, "named_outputs": {"examples": "made.parquet"}}

    def job():
        script = [sys.executable, ROOT / "workflow/scripts/dataset.py", "dataset", "code"]
        command = [*script, json.dumps(settings), json.dumps(files)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    whole = rows.read_bytes()
    pl.read_csv(rows, infer_schema=False).head(-1).write_csv(rows)
    assert "rows.csv changed after this run had started" in job().stderr
    assert not (tmp_path / "made.parquet").exists()
    rows.write_bytes(whole)
    assert job().returncode == 0


def test_a_job_has_no_file_that_its_rule_does_not_name(tmp_path):
    named, _ = touched(tmp_path, "causal/a/handover.parquet", "causal/b/handover.parquet")
    results = Job("findings", "", {}, {}, {"pairs": [str(named)]}, {}, str(tmp_path)).results
    assert [results.has(layout.HANDOVER, model=name) for name in "ab"] == [True, False]
    with pytest.raises(LookupError, match="Add it to its rule's input"):
        results.read(layout.HANDOVER, model="b")


def test_an_opened_study_leaves_out_what_an_earlier_run_left(rerun, caplog):
    stored = brewlens.open_study(rerun.results).findings
    assert "run" not in caplog.text
    rerun.configure(outcomes={"misresolved_confidence": 0.05})
    rerun.snakemake("--cores", "1", "results/outcomes/first/loop.parquet")
    brewlens.open_study(rerun.results)
    assert "mixes two runs" in caplog.text

    rerun.snakemake("--cores", "1", "results/outcomes.parquet")
    study = brewlens.open_study(rerun.results)
    assert "results of an earlier run" in caplog.text
    assert "patching" in stored["claim"]
    assert "patching" not in study.findings["claim"]
    assert "patching_flips" not in study.tables
