"""Exit status 0 means made from today's settings, data and code, whatever happened before."""

import json
import os
import random
import shutil
from functools import cache
from pathlib import Path

from checkout import GPU_RULES, TASKS

from brewlens.stages.presenting.figures import FIGURES
from brewlens.storage import parquet
from brewlens.storage.results import Results

TARGET = {"target": '# The value of x is "'}


def rules(jobs):
    return {job.rule for job in jobs}


def test_a_failed_job_fails_again_and_undoing_its_cause_reruns_nothing(rerun):
    first, second = rerun.config["models"]
    rerun.configure(models=[first, second | {"id": "models/secnod"}])
    for _ in range(2):
        assert "download failed" in rerun.snakemake("--cores", "1", succeeds=False)
    rerun.configure(models=[first, second])
    assert rerun.plan() == set()


def test_a_job_killed_after_an_edit_is_made_again_and_no_report_is_drawn_before(rerun):
    rerun.configure(csd=TARGET)
    # What the kill leaves: Snakemake deletes a job's outputs as it starts the job.
    for path in rerun.results.glob("lenses/*/*/decoded.parquet"):
        path.unlink()
    assert {"decode", "label_outcomes", "report"} <= rules(rerun.plan())
    assert "out of date" in rerun.snakemake("--report", "mine.html", succeeds=False)


def test_results_copied_alone_in_any_order_are_judged_by_their_records(rerun):
    shutil.rmtree(rerun.folder / ".snakemake")
    shutil.rmtree(rerun.results / "states")
    times = random.Random(0)
    for path in sorted(rerun.results.rglob("*")):
        os.utime(path, (0, times.uniform(1e9, 1.5e9)))
    assert rerun.plan() == set()
    rerun.configure(csd={"residual_class": True}, causal={"models": [], "rewrite": {"models": []}})
    planned = rules(rerun.plan("results/outcomes.parquet"))
    assert planned == {"csd", "label_outcomes", "outcomes"}


def test_touch_accepts_an_earlier_releases_results_for_good(rerun):
    shutil.rmtree(rerun.folder / ".snakemake")
    shutil.rmtree(rerun.results / "records")
    assert "--touch accepts them" in rerun.snakemake("--dry-run", "--quiet")
    rerun.snakemake("--touch", "results/outcomes.parquet")
    shutil.rmtree(rerun.folder / ".snakemake")
    assert rerun.plan("results/outcomes.parquet") == set()
    rerun.configure(csd=TARGET)
    assert rules(rerun.plan("results/outcomes.parquet")) & GPU_RULES == {"decode"}


def test_what_left_the_config_leaves_the_tables_and_figures_but_not_the_disk(rerun):
    rerun.configure(tasks=TASKS[:1], exclude_models=["second"])
    rerun.snakemake("--touch")  # It starts as a run does, without the minute of statistics.
    for gone in ("figures/second", "tables/twin_summary.csv", "figures/first/loop_syntax.pdf"):
        assert not (rerun.results / gone).exists()
        assert (rerun.results / "outdated" / gone).exists()
    assert (rerun.results / "figures/first/lens_accuracy.png").exists()
    assert (rerun.results / "states/second/loop_unrolled/hidden.parquet").exists()


def test_a_title_reruns_no_examples_and_another_folder_holds_it_all(fresh):
    entry = {"name": "own", "path": "resources/examples/predicates.csv"}
    entry["answers"] = ["True", "False"]
    targets = ["my study/folds/own.parquet", "my study/titles.parquet", "--cores", "1"]
    for title, expected in (("First", "dataset"), ("Second", "titles")):
        fresh.configure(output="my study/", tasks=[], datasets=[entry | {"title": title}])
        printed = fresh.snakemake(*targets)
        assert ("rule dataset" in printed) == (expected == "dataset")
        assert ("rule folds" in printed) == (expected == "dataset")
        assert Results(fresh.folder / "my study").task("own").title == title
    assert not fresh.results.exists()


def test_provenance_has_digests_of_the_code_and_of_each_input(finished):
    digests = parquet.provenance(finished.results / "states/first/loop/hidden.parquet")["digests"]
    assert set(digests["inputs"]) == {"benchmark/loop.parquet", "models/first.json"}
    other = parquet.provenance(finished.results / "states/second/loop/hidden.parquet")["digests"]
    assert other["code"] == digests["code"]
    assert other["inputs"]["models/second.json"] != digests["inputs"]["models/first.json"]


def test_a_figure_that_looks_at_the_outcomes_waits_for_them(finished):
    records = [json.loads(path.read_bytes()) for path in finished.results.glob("records/**/*.json")]
    inputs = {output: record["inputs"] for record in records for output in record["outputs"]}

    @cache
    def follows_the_outcomes(path):
        return path == "outcomes.parquet" or any(map(follows_the_outcomes, inputs.get(path, ())))

    figures = [path for path in inputs if path.endswith(".png")]
    assert len(figures) > 20
    apart = (Path(path).stem for path in figures if not follows_the_outcomes(path))
    assert [name for name in apart if FIGURES[name].why_empty] == []
