"""`brewlens run`: Snakemake with its output in a file, and one line of progress in its place."""

import io
import os
import runpy
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from logging import LogRecord
from pathlib import Path
from threading import Event, Lock
from typing import TextIO

from rich import progress as bars
from snakemake_interface_logger_plugins.common import LogEvent

from brewlens.cli.console import plain_console
from brewlens.cli.pipes import forgiving_stream
from brewlens.core.errors import BrewlensError
from snakemake_logger_plugin_brewlens import listeners

LOG = ".snakemake/log/%Y-%m-%dT%H%M%S.{process}.brewlens.log"
#: With these options, Snakemake's own output is what was asked for.
_ASKING = (
    *("-n", "--dry", "-q", "--quiet", "--verbose", "-p", "--printshellcmds", "--touch", "--list"),
    *("--dag", "--rulegraph", "--filegraph", "--d3dag", "--summary", "--detailed-summary"),
    "--logger",
)
# Snakemake has no event for either of these.
_CTRL_C = "Terminating processes on user request"
_JOBS_FAILED = "At least one job did not complete"

#: The stage that a slow rule stands for, and its job's usual cost beside a table's or a figure's.
_SLOW = {
    "download": ("downloading", 2),
    "reason": ("reasoning", 160),
    "capture": ("reading the layers", 16),
    "decode": ("decoding (CSD)", 8),
    "tuned_lens_fit": ("fitting the tuned lens", 40),
    "tuned_lens": ("reading the layers", 16),
    "probes": ("fitting probes", 2),
    "probe_training": ("fitting probes", 2),
    "intervene": ("intervening", 14),
    "twins": ("intervening", 8),
    "handover": ("patching pairs", 14),
    "variables": ("probing and moving variables", 160),
    "circuits": ("finding circuits", 40),
    "cruxeval_generate": ("answering CRUXEval", 40),
    "report": ("writing the report", 3),
}
_OTHER = ("tables and figures", 1)
#: A first estimate waits for this share of the work, since the first jobs are all quick ones.
_ENOUGH = 0.08


def main(command: Sequence[str]) -> None:
    """Run a Snakemake `command` and show its progress.

    It runs in this process, so that Ctrl-C, a kill and the exit status are Snakemake's own.
    """
    arguments = list(command[command.index("snakemake") + 1 :])
    if any(argument.startswith(_ASKING) for argument in arguments):
        sys.exit(_run_snakemake(arguments))
    log, over = Path(time.strftime(LOG).format(process=os.getpid())), Event()
    with _redirected(log) as terminal, ThreadPoolExecutor(1) as thread:
        view = RunView(terminal, log)
        listeners.append(view.hear)
        following, printed = thread.submit(view.follow, over), _Printed(view.say)
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                status = _run_snakemake(["--logger", "brewlens", *arguments])
        finally:
            over.set()
        following.result()
        view.sum_up()
    sys.exit(status)


def _run_snakemake(arguments: Sequence[str]) -> str | int | None:
    """Run Snakemake as `python -m snakemake` would, and return its exit status."""
    sys.argv = ["snakemake", *arguments]
    try:
        runpy.run_module("snakemake", run_name="__main__")
    except SystemExit as ending:
        return ending.code
    return 0


class Progress:
    """How far a run is, worked out from the events that Snakemake sends its logger plugins."""

    def __init__(self) -> None:
        self.planned: Counter[str] = Counter()
        self.finished: Counter[str] = Counter()
        #: The rule of each running job, by the job's id.
        self.running: dict[int, str] = {}
        #: Whether a job has started. None does in a dry run, or where there is nothing to do.
        self.begun = False

    def hear(self, record: LogRecord) -> None:
        """Count one event. The counts are replaced, never changed, as another thread draws them."""
        match vars(record):
            case {"event": LogEvent.RUN_INFO, "stats": stats}:
                self.planned = Counter({rule: n for rule, n in stats.items() if rule != "total"})
            case {"event": LogEvent.JOB_STARTED}:
                self.begun = True
            case {"event": LogEvent.JOB_INFO, "jobid": job, "rule_name": rule}:
                self.running = self.running | {job: rule}
            case {"event": LogEvent.JOB_FINISHED, "job_id": job} if job in self.running:
                self.finished = self.finished + Counter([self.running[job]])
                self._stop(job)
            case {"event": LogEvent.JOB_ERROR, "jobid": job}:
                self._stop(job)

    def _stop(self, job: int) -> None:
        self.running = {other: rule for other, rule in self.running.items() if other != job}

    @property
    def share(self) -> float:
        """The share of the expected work that is done."""
        return min(1.0, _cost(self.finished) / max(_cost(self.planned), 1))

    @property
    def stage(self) -> str:
        """The stage of the slowest job now running."""
        running = [_SLOW.get(rule, _OTHER) for rule in self.running.values()]
        return max(running, key=lambda stage: stage[1], default=("starting jobs", 0))[0]

    def describe(self, elapsed: float) -> str:
        done = f"{self.finished.total()} of {self.planned.total()} jobs, {self.stage}"
        if self.share < _ENOUGH:
            return done
        minutes = round(elapsed * (1 - self.share) / self.share / 60)
        left = f"{minutes / 60:.1f} h" if minutes >= 120 else f"{minutes} min"
        return f"{done}, {f'about {left}' if minutes else 'under a minute'} left"


def _cost(jobs: Counter[str]) -> int:
    return sum(_SLOW.get(rule, _OTHER)[1] * count for rule, count in jobs.items())


class RunView:
    """What a user needs of a run: progress, the jobs' warnings, our messages, and how it ended."""

    def __init__(self, terminal: TextIO, log: Path) -> None:
        self.log, self.progress = log, Progress()
        self.console = plain_console(file=terminal, soft_wrap=True)
        self._start, self._tenth, self._interrupted = time.monotonic(), -1, False
        #: What to show at the end: all that Snakemake said if no job started, or else its error.
        self._ending: list[str] = []
        self._warned: set[str] = set()
        self._read_up_to, self._reading = 0, Lock()

    def hear(self, record: LogRecord, text: str) -> None:
        """Take one of Snakemake's records. Where there is no terminal, a line marks each tenth."""
        self.progress.hear(record)
        fields = vars(record)
        event = fields.get("event")
        if not self.progress.begun:
            self._ending.append(text)
        elif self._interrupted:  # Snakemake goes on to report each stopped job as a failure.
            return
        elif _CTRL_C in text:
            self._interrupted, self._ending = True, []
            self.console.print("Stopped.")
        elif event == LogEvent.ERROR:
            self._ending = [] if _JOBS_FAILED in text else [text]
        elif event == LogEvent.JOB_ERROR and not fields["indent"]:  # Indented if in a group.
            self.console.print(f"Error in rule {fields['rule_name']}: see {self.log}", style="red")
        elif event == LogEvent.GROUP_ERROR:
            self.console.print(f"Error in group {fields['groupid']}: see {self.log}", style="red")
        elif event == LogEvent.JOB_INFO:
            self._ending = []
            tenth = int(10 * self.progress.share)
            if tenth > self._tenth and not self.console.is_terminal:
                self._tenth = tenth
                self.console.print(self._state())

    def say(self, message: str) -> None:
        """Show what the workflow printed, such as its findings or the cause of a failure."""
        self._show_warnings()
        self.console.print(message)

    def follow(self, over: Event) -> None:
        """Keep the bar and the jobs' warnings current until `over` is set."""
        bar = bars.Progress(
            bars.BarColumn(20),
            bars.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=not self.console.is_terminal,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with bar:
            task = bar.add_task("planning", total=1)
            while not over.wait(0.25):
                self._show_warnings()
                if self.progress.begun:
                    bar.update(task, completed=self.progress.share, description=self._state())

    def sum_up(self) -> None:
        self._show_warnings()
        for text in self._ending:
            self.console.print(text)
        if self.progress.begun:
            self.console.print(f"Log: {self.log}")

    def _state(self) -> str:
        return self.progress.describe(time.monotonic() - self._start)

    def _show_warnings(self) -> None:
        """Print the log's new warnings. Jobs are processes of their own, and can only log them."""
        with self._reading, self.log.open("rb") as log:
            log.seek(self._read_up_to)
            lines, end, _ = log.read().rpartition(b"\n")
            self._read_up_to += len(lines + end)
            for line in lines.decode(errors="replace").splitlines():
                if (warning := line.partition("WARNING: ")[2]) and warning not in self._warned:
                    self._warned.add(warning)
                    self.console.print(f"Warning: {warning}", style="yellow")


class _Printed(io.TextIOBase):
    """A stand-in for this process's own output, which goes to the log and, by lines, to `show`."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._rest = show, ""

    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stderr__, flush=True)
        lines, end, self._rest = (self._rest + text).rpartition("\n")
        if end:
            self._show(lines)
        return len(text)


@contextmanager
def _redirected(log: Path) -> Iterator[TextIO]:
    """Send this process's output, and its jobs', to `log`. Yields the real standard output."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        file = log.open("ab")
    except OSError as error:
        raise BrewlensError(f"Cannot write {log}: {error.strerror}. Run elsewhere.") from error
    real = {stream: os.dup(stream) for stream in (1, 2)}
    with file, forgiving_stream(real[1]) as terminal:
        try:
            for stream in real:
                os.dup2(file.fileno(), stream)
            yield terminal
        finally:
            for stream, copy in real.items():
                os.dup2(copy, stream)
