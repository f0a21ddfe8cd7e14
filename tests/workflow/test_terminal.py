"""`brewlens run` shows progress and how it ended, and keeps the rest in a file."""

import io
import logging
import os
import re

import pytest
from checkout import BREWLENS, ROOT
from snakemake_interface_logger_plugins.common import LogEvent

from brewlens.cli.run import Progress, RunView

EXAMPLES = ["--configfile", "resources/examples/config.yaml", "--cores", "1"]
PLANNED = {"event": LogEvent.RUN_INFO, "stats": {"capture": 2, "summary": 8, "total": 10}}
BEGUN = {"event": LogEvent.JOB_STARTED}


def started(job, rule):
    return {"event": LogEvent.JOB_INFO, "jobid": job, "rule_name": rule}


def failed(job, rule):
    return {"event": LogEvent.JOB_ERROR, "jobid": job, "rule_name": rule, "indent": False}


def after(*events):
    progress = Progress()
    for event in events:
        progress.hear(logging.makeLogRecord(event))
    return progress


def test_time_left_weighs_the_slow_jobs():
    events = [PLANNED, BEGUN, started(1, "summary"), started(2, "capture"), started(3, "capture")]
    assert after(*events).describe(5) == "0 of 10 jobs, reading the layers"
    # A capture counts 16 of 2 × 16 + 8, so 120 s leave 180.
    events.append({"event": LogEvent.JOB_FINISHED, "job_id": 3})
    assert after(*events).describe(120) == "1 of 10 jobs, reading the layers, about 3 min left"
    assert after(*events, failed(2, "capture")).stage == "tables and figures"


def test_no_job_that_runs_a_model_counts_as_a_table():
    source = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    rules = re.findall(r"rule (\w+):(?:(?!rule \w+:).)*MODEL_ENV", source, re.S)
    assert {"capture", "variables"} < set(rules)
    assert [rule for rule in rules if after(started(1, rule)).stage == "tables and figures"] == []


def test_a_dry_run_never_begins():
    assert not after(PLANNED, started(1, "capture")).begun


@pytest.mark.parametrize(
    ("command", "made"),
    [
        (["run", "results/folds/swaps.parquet", *EXAMPLES], "results/folds/swaps.parquet"),
        (["run", "--dry-run"], ".snakemake"),
        (["init", "new"], "new/resources/examples/swaps.py"),
    ],
    ids=["run", "dry run", "init"],
)
def test_a_command_finishes_its_work_though_its_reader_has_gone(fresh, command, made):
    reader, writer = os.pipe()
    os.close(reader)
    process = fresh.start(*command, output=writer, program=BREWLENS)
    os.close(writer)
    assert process.wait() == 0
    assert (fresh.folder / made).exists()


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
    (tmp_path / "log").touch()
    view = RunView(terminal, tmp_path / "log")
    for event, text in (
        (BEGUN, "Execute 2 jobs..."),
        ({}, "Terminating processes on user request, this might take some time."),
        ({"event": LogEvent.ERROR}, "CalledProcessError: returned non-zero exit status 130."),
        (failed(1, "capture"), "Error in rule capture:"),
    ):
        view.hear(logging.makeLogRecord(event), text)
    view.sum_up()
    assert terminal.getvalue() == f"Stopped.\nLog: {tmp_path / 'log'}\n"
