"""How far a run is, read from Snakemake's log line by line."""

import re
from collections import Counter

#: The stage that a slow rule stands for, and its job's usual cost beside a table's or a figure's.
_SLOW = {
    "download": ("downloading", 2),
    "capture": ("reading the layers", 16),
    "decode": ("decoding (CSD)", 8),
    "probes": ("fitting probes", 2),
    "probe_training": ("fitting probes", 2),
    "intervene": ("intervening", 14),
    "twins": ("intervening", 8),
    "handover": ("patching pairs", 14),
    "cruxeval_generate": ("answering CRUXEval", 40),
    "report": ("writing the report", 3),
}
_OTHER = ("tables and figures", 1)
_PLANNED = re.compile(r"(\w+) +(\d+)")
_STARTED = re.compile(r" *(?:local)?rule (\w+):")
_FINISHED = re.compile(r"Finished jobid: \d+ \(Rule: (\w+)\)")
_FAILED = re.compile(r" *Error in rule (\w+):")
_JOBS_BEGIN = re.compile(r"Execute \d+ jobs")
#: A first estimate waits for this share of the work, since the first jobs are all quick ones.
_ENOUGH = 0.08


class Progress:
    def __init__(self) -> None:
        self.planned: Counter[str] = Counter()
        self.running: Counter[str] = Counter()
        self.finished: Counter[str] = Counter()
        #: False throughout a dry run, or where there is nothing to do.
        self.begun = False
        self._in_plan = False

    def read(self, line: str) -> None:
        if not self.begun:
            self.begun = bool(_JOBS_BEGIN.match(line))
            self._in_plan = line == "Job stats:" or (self._in_plan and not line.startswith("total"))
            if self._in_plan and (row := _PLANNED.fullmatch(line)):
                self.planned[row[1]] = int(row[2])
        elif found := _STARTED.fullmatch(line):
            self.running[found[1]] += 1
        # A job's own progress bar may have left text before it.
        elif found := _FINISHED.search(line):
            self.running -= Counter([found[1]])
            self.finished[found[1]] += 1
        elif found := _FAILED.fullmatch(line):
            self.running -= Counter([found[1]])

    @property
    def share(self) -> float:
        """Of the expected work."""
        return min(1.0, _cost(self.finished) / max(_cost(self.planned), 1))

    @property
    def stage(self) -> str:
        """That of the slowest job now running."""
        running = [_SLOW.get(rule, _OTHER) for rule in self.running]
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
