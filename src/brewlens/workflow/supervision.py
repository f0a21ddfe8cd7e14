"""What the Snakemake that the user started does before and after its jobs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text
from brewlens.core.settings import Config, Settings
from brewlens.lenses.catalogue import OPTIONAL_LENSES
from brewlens.storage import layout
from brewlens.storage.ownership import OwnFiles
from brewlens.storage.records import Recipe
from brewlens.workflow import backups, locks, staleness, upgrade
from brewlens.workflow.failures import explain
from brewlens.workflow.internals import Snakemake
from brewlens.workflow.outdated import set_aside, set_aside_lens


class Supervisor:
    def __init__(self, snakemake: Snakemake, folder: Path) -> None:
        self.snakemake, self.folder = snakemake, folder
        self._claimed: list[Path] = []
        if snakemake.is_main:
            snakemake.before_locking(self._lock)
            snakemake.before_choosing(self._review)
            snakemake.after_planning(self._refuse_others_files)
            snakemake.after_planning(self._sum_up_if_idle)

    def start(self, settings: Settings) -> None:
        """Call this before the first job."""
        own, self._claimed = OwnFiles(self.folder), self._written()
        own.add(self._claimed)
        # With these kept, undoing a typo in a model's id or a data file reruns nothing.
        for step in filter(self.snakemake.will_run, self.snakemake.steps()):
            if step.recipe and not step.recipe.inputs:
                backups.keep(step.recipe.outputs)
        with _ending_in_one_line():
            for step in self.snakemake.steps():
                if step.rule == "upgrade" and step.recipe:
                    own.add([self.folder / layout.BEFORE_UPGRADE])
                    upgrade.remember(self.folder, step.recipe.inputs)
            for lens in OPTIONAL_LENSES:
                if not lens.applies(settings):
                    set_aside_lens(own, lens)
            # Only a run of everything knows what is no longer wanted.
            whole = self._includes("analysis") or self._includes("report")
            if whole and (moved := set_aside(own, set(self._outputs()))):
                _say(f"brewlens: set aside what the config no longer asks for, as {moved[0]}.")

    def succeed(self) -> None:
        if self.snakemake.action == "touch":
            staleness.accept(self._recipes())
        self._settle()
        self._sum_up()

    def fail(self, config: Config) -> None:
        self._settle()
        _say(explain(self.snakemake.failed(), config))

    def _lock(self, snakemakes_locks: Path) -> str:
        """Snakemake locks the working directory. Runs from others may have the same output."""
        locks.release_abandoned(snakemakes_locks, _say)
        claim = locks.claim(self.snakemake.on_cluster)
        with _ending_in_one_line():
            locks.hold_output(self.folder, claim, _say)
        return claim

    def _refuse_others_files(self) -> None:
        """Snakemake deletes whatever stands where a job is going to write."""
        if self.snakemake.action in {"run", "dry-run"}:
            advice = "Set `output` to a folder of its own, or move these files away."
            with _ending_in_one_line():
                OwnFiles(self.folder).require_replaceable(self._written(), advice)

    def _settle(self) -> None:
        backups.settle(self._outputs())
        OwnFiles(self.folder).drop_missing(self._claimed)

    def _written(self) -> list[Path]:
        """Every file that this run's jobs write, with their logs and records."""
        touching, written = self.snakemake.action == "touch", []
        for step in self.snakemake.steps():
            if step.recipe and (touching or self.snakemake.will_run(step)):
                written += [
                    *step.recipe.outputs,
                    step.recipe.record_file,
                    *step.logs,
                    *step.timings,
                ]
        return written

    def _sum_up(self) -> None:
        # After a run with another target, the summary may be an earlier run's.
        if self.snakemake.action == "run" and self._includes("report"):
            summary = read_text(self.folder / layout.SUMMARY_TEXT)
            print("", summary, f"Report: {self.folder / layout.REPORT}", sep="\n", flush=True)
        if self.snakemake.action == "run" and self._includes("upgrade"):
            print(read_text(self.folder / layout.UPGRADE), flush=True)

    def _sum_up_if_idle(self) -> None:
        """With nothing to do, Snakemake calls no `onsuccess`."""
        if not any(map(self.snakemake.will_run, self.snakemake.steps())):
            self._sum_up()

    def _includes(self, rule: str) -> bool:
        return any(step.rule == rule for step in self.snakemake.steps())

    def _recipes(self) -> list[Recipe]:
        return [step.recipe for step in self.snakemake.steps() if step.recipe]

    def _outputs(self) -> list[Path]:
        return [path for recipe in self._recipes() for path in recipe.outputs]

    def _review(self) -> None:
        """Snakemake forgets a failed job, and knows nothing of results that were copied in."""
        steps = {step.recipe: step for step in self.snakemake.steps() if step.recipe}
        found = staleness.audit(steps, self.snakemake.triggers)
        self.snakemake.trust(steps[recipe] for recipe in found.current)
        for recipe in found.stale:
            self.snakemake.rerun(steps[recipe], staleness.missing_outputs(recipe))

        stale = [(steps[recipe].rule, reason) for recipe, reason in found.stale.items()]
        if self.snakemake.action == "report":
            if stale := [(rule, reason) for rule, reason in stale if rule != "report"]:
                sys.exit(f"{staleness.describe(stale)}\nRun the workflow before its report.")
        elif self.snakemake.action in {"run", "dry-run"}:
            changed = [(rule, reason) for rule, reason in stale if reason != staleness.MISSING]
            if changed:
                _say(staleness.describe(changed))


@contextmanager
def _ending_in_one_line() -> Iterator[None]:
    try:
        yield
    except BrewlensError as error:
        sys.exit(f"brewlens: {error}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
