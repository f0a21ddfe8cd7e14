"""`brewlens run` shows progress and how it ended, and keeps the rest in a file."""

import io

import pytest

from brewlens.cli.progress import Progress
from brewlens.cli.run import RunView

EXAMPLES = ["--configfile", "resources/examples/config.yaml", "--cores", "1"]
PLAN = "Job stats:\njob  count\n---  ---\ncapture  2\nsummary  8\ntotal  10\n\nExecute 2 jobs..."


def after(log):
    progress = Progress()
    for line in log.splitlines():
        progress.read(line)
    return progress


def test_time_left_weighs_the_slow_jobs():
    started = f"{PLAN}\nlocalrule summary:\nlocalrule capture:\nlocalrule capture:"
    assert after(started).describe(5) == "0 of 10 jobs, reading the layers"
    # A capture counts 16 of 2 × 16 + 8, so 120 s leave 180.
    one = after(f"{started}\ncapture:  90%|##| Finished jobid: 3 (Rule: capture)")
    assert one.describe(120) == "1 of 10 jobs, reading the layers, about 3 min left"
    one.read("Error in rule capture:")
    assert one.stage == "tables and figures"


def test_a_dry_run_never_begins():
    assert not after(PLAN.removesuffix("Execute 2 jobs...") + "rule capture:").begun


def test_a_run_is_quiet_and_names_no_report_that_it_did_not_make(fresh):
    fresh.edit("resources/examples/swaps.py", "import logging\nlogging.warning('[odd] data')")
    printed = fresh.brewlens("run", "results/folds/swaps.parquet", *EXAMPLES)
    assert len(printed.splitlines()) <= 8, printed
    assert "0 of 2 jobs" in printed or "1 of 2 jobs" in printed
    assert "Warning: [odd] data" in printed
    assert "report" not in printed.lower()
    log = fresh.folder / printed.rpartition("Log: ")[2].strip()
    assert "2 of 2 steps (100%) done" in log.read_text()


@pytest.mark.parametrize(
    ("file", "line", "cause"),
    [
        ("resources/examples/predicates.csv", "only one cell", "predicates.csv"),
        ("config/config.yaml", "probes: {}", "did you mean 'probe'"),
    ],
    ids=["in a job", "before any"],
)
def test_a_failure_is_loud(fresh, file, line, cause):
    fresh.edit(file, line)
    printed = fresh.brewlens("run", "results/folds/predicates.parquet", *EXAMPLES, succeeds=False)
    assert cause in printed
    assert "Traceback" not in printed
    assert len(printed.splitlines()) <= 12, printed


def test_a_finished_run_shows_its_findings_and_its_report(rerun):
    printed = rerun.brewlens("run", "--cores", "1")
    assert (rerun.results / "summary.txt").read_text().strip() in printed
    assert "Report: results/report.html" in printed


def test_ctrl_c_is_not_shown_as_failed_jobs(tmp_path):
    terminal = io.StringIO()
    view = RunView(terminal, tmp_path / "log")
    for line in (
        "Execute 2 jobs...",
        "capture:  4%|   Terminating processes on user request, this might take some time.",
        "Error in rule capture:",
        "CalledProcessError: returned non-zero exit status 130.",
    ):
        view.read(line)
    view.sum_up(failed=True)
    assert terminal.getvalue().startswith("Stopped. Finished work is kept")
    assert "Error" not in terminal.getvalue()
