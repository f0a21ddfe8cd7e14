"""`brewlens run`: Snakemake with its output in a file, and one line of progress in its place."""

import os
import re
import runpy
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TextIO

from rich import progress as bars

from brewlens.cli.console import plain_console
from brewlens.cli.progress import Progress
from brewlens.core.errors import BrewlensError
from brewlens.workflow.failures import WORK_IS_KEPT

LOG = ".snakemake/log/%Y-%m-%dT%H%M%S.{process}.brewlens.log"
#: With these options, Snakemake's own output is what was asked for.
_ASKING = (
    *("-n", "--dry", "-q", "--quiet", "--verbose", "-p", "--printshellcmds", "--touch", "--list"),
    *("--dag", "--rulegraph", "--filegraph", "--d3dag", "--summary", "--detailed-summary"),
)
_STEP_DONE = re.compile(r"\d+ of \d+ steps \(.*\) done")
_LAST_WORDS = re.compile(r"brewlens: \w+ failed")
_CTRL_C = "Terminating processes on user request"
_SIGN_OFF = ("Complete log", "Elapsed time", "WorkflowError:", "At least one job did not complete")


def main(command: Sequence[str]) -> None:
    """`command` ends in Snakemake's arguments. It runs in this process, so that Ctrl-C, a kill
    and the exit status are Snakemake's own."""
    arguments = list(command[command.index("snakemake") + 1 :])
    if any(argument.startswith(_ASKING) for argument in arguments):
        os.execv(command[0], list(command))
    sys.argv = ["snakemake", *arguments]
    log, over = Path(time.strftime(LOG).format(process=os.getpid())), Event()
    with _redirected(log) as terminal, ThreadPoolExecutor(1) as thread:
        view = RunView(terminal, log)
        following = thread.submit(view.follow, over)
        try:
            runpy.run_module("snakemake", run_name="__main__")
            status: str | int | None = 0
        except SystemExit as ending:
            status = ending.code
        finally:
            sys.stdout.flush()
            over.set()
        following.result()
        view.sum_up(failed=bool(status))
    sys.exit(status)


class RunView:
    """What a user needs of the log: progress, warnings, our own messages, and how it ended."""

    def __init__(self, terminal: TextIO, log: Path) -> None:
        self.log, self.progress = log, Progress()
        self.console = plain_console(file=terminal, soft_wrap=True)
        #: The lines not shown, since a job last finished.
        self._ending: deque[str] = deque(maxlen=2000)
        self._warned: set[str] = set()
        self._in_message = self._interrupted = False

    def follow(self, over: Event) -> None:
        """Until `over` is set. Where the output is no terminal, a line marks each tenth."""
        start, tenth, rest = time.monotonic(), -1, ""
        columns = bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False)
        plain = not self.console.is_terminal
        bar = bars.Progress(
            *columns,
            console=self.console,
            transient=True,
            disable=plain,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with bar, self.log.open(encoding="utf-8", errors="replace") as log:
            task, last = bar.add_task("planning", total=1), False
            while not last:
                last = over.wait(0.25)
                *lines, rest = (rest + log.read()).split("\n")
                for line in lines:
                    self.read(line)
                if self.progress.begun and not last:
                    state = self.progress.describe(time.monotonic() - start)
                    bar.update(task, completed=self.progress.share, description=state)
                    if plain and tenth < (tenth := int(10 * self.progress.share)):
                        self.console.print(state)

    def read(self, line: str) -> None:
        self.progress.read(line)
        self._interrupted |= _CTRL_C in line
        if self._interrupted:  # Snakemake goes on to report each stopped job as a failure.
            return
        if not self.progress.begun:
            continued = self._in_message and line.startswith(("  ", "If "))
            self._in_message = continued or line.startswith("brewlens: ")
        if self._in_message and not self.progress.begun:
            self.console.print(line)
        elif (warning := line.partition("WARNING: ")[2]) and warning not in self._warned:
            self._warned.add(warning)
            self.console.print(f"Warning: {warning}", style="yellow")
        elif line.lstrip().startswith("Error in rule "):
            self.console.print(f"{line.strip()} see {self.log}", style="red")
        elif _STEP_DONE.search(line):
            self._ending.clear()
        else:
            self._ending.append(line)

    def sum_up(self, failed: bool) -> None:
        """Where no job ran, Snakemake's answer is short, and is shown whole."""
        lines = list(self._ending)
        if self.progress.begun:
            lines = [line for line in lines if not line.startswith(_SIGN_OFF)]
            if self._interrupted:
                lines = [f"Stopped. {WORK_IS_KEPT}"]
            elif failed:
                causes = (i for i, line in enumerate(lines) if _LAST_WORDS.match(line))
                lines = lines[next(causes, -30) :]
            lines = ["\n".join(lines).rstrip(), f"Log: {self.log}"]
        self.console.print("\n".join(lines))


@contextmanager
def _redirected(log: Path) -> Iterator[TextIO]:
    """Send this process's output, and its jobs', to `log`. Yields the real standard output."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        file = log.open("ab")
    except OSError as error:
        raise BrewlensError(f"Cannot write {log}: {error.strerror}. Run elsewhere.") from error
    real = {stream: os.dup(stream) for stream in (1, 2)}
    with file, open(real[1], "w", encoding=sys.stdout.encoding, errors="replace") as terminal:  # noqa: PTH123
        try:
            for stream in real:
                os.dup2(file.fileno(), stream)
            yield terminal
        finally:
            for stream, copy in real.items():
                os.dup2(copy, stream)
