"""The only code that reaches past Snakemake's documented interface.

Each name that it relies on is read before it is replaced, so a Snakemake that lacks one fails at
once. The tests of staleness, locks, config files and the profile show each one's effect.
"""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import ClusterSettings
from brewlens.storage.records import Recipe
from brewlens.workflow.attempts import GROWING, FailedAttempt, attempt_for
from brewlens.workflow.config_files import check_config_file
from brewlens.workflow.failures import FailedJob
from brewlens.workflow.gpus import gpu_resources

#: A rule that asks for one of this takes turns with the others in its allocation.
TURN = "gpu_turn"
_EVERY_TASK = 10_000
#: A job's rule and wildcards.
_JobKey = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class Step:
    """One job of the workflow. Only those of `job` in common.smk have a recipe."""

    rule: str
    wildcards: dict[str, str]
    logs: list[Path]
    timings: list[Path]
    recipe: Recipe | None
    job: Any = field(repr=False)


def check_config_files_on_load() -> None:
    """For the default profile: Snakemake reads a --configfile before it reads the Snakefile."""
    from snakemake.settings import types

    load = types.load_configfile

    def checked(path: Path) -> Any:
        try:
            check_config_file(Path(path))
        except BrewlensError as error:
            sys.exit(f"brewlens: {error}")
        return load(path)

    types.load_configfile = checked


class Snakemake:
    """The Snakefile's `workflow`."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._failed_attempts: dict[_JobKey, list[FailedAttempt]] = defaultdict(list)
        #: None when submitting to a cluster.
        self.cores: int | None = workflow.global_resources["_cores"].value
        #: Is this the Snakemake that the user started, or one that it started for a job?
        self.is_main: bool = workflow.is_main_process
        self.in_allocation: bool = workflow.remote_exec
        self.uses_conda = "CONDA" in _names(workflow.deployment_settings.deployment_method)
        self.snakefile: str = workflow.main_snakefile
        self.config_files = [Path(path) for path in workflow.overwrite_configfiles or ()]

    @property
    def action(self) -> str:
        """What the user asked for: run, dry-run, touch, report or, as with --dag, other."""
        if self._workflow.executor_plugin is None:
            return "report" if any(word.startswith("--report") for word in sys.argv) else "other"
        return "dry-run" if self._workflow.dryrun else "touch" if self._workflow.touch else "run"

    @property
    def on_cluster(self) -> bool:
        """Known only once the Snakefile has been read. A dry run shows it by its --jobs."""
        workflow = self._workflow
        as_if = workflow.dryrun and workflow.nodes is not None
        return bool(self.in_allocation or not workflow.local_exec or as_if)

    @property
    def triggers(self) -> set[str]:
        return {name.lower() for name in _names(self._workflow.dag_settings.rerun_triggers)}

    def slurm_options(self) -> dict[str, str] | None:
        """What the plugin adds to each job, or None for another executor. A dry run drops both."""
        from snakemake.cli import parse_args

        _, given = parse_args(None)
        options = {"qos": given.slurm_qos, "reservation": given.slurm_reservation}
        stated = {name: value for name, value in options.items() if isinstance(value, str)}
        return stated if given.executor == "slurm" else None

    def default_resources(self, resources: Mapping[str, str]) -> None:
        for rule in self._workflow.rules:
            for name, value in resources.items():
                if name not in rule.resources:
                    rule.resources[name] = value

    def share_allocations(self, models: Collection[str], together: Mapping[str, str]) -> None:
        """Submit as one job a model's jobs of each rule that takes turns, or of rules `together`.

        Snakemake then asks for the sum of their times, and the most of everything else.
        """
        workflow = self._workflow
        workflow.register_resource(TURN, 1)
        joined: dict[str, int] = {}
        for rule in workflow.rules:
            if TURN in rule.resources and {"model", "task"} <= set(rule.wildcard_names):
                name = together.get(rule.name, rule.name)
                rule.group = _group_if(rule.resources[TURN], name)
                joined |= {f"{name}-{model}": _EVERY_TASK for model in models}

        def join() -> None:
            """Otherwise only jobs that depend on each other are joined."""
            settings = workflow.group_settings  # Set only after the Snakefile has been read.
            settings.group_components = joined | dict(settings.group_components)

        _before(workflow, "_build_dag", join)

    def respell_gpu_overrides(self, site: ClusterSettings, together: Mapping[str, str]) -> None:
        """On a site that takes only --gres, turn `--set-resources RULE:gpu=N` into that.

        An allocation has one `gres`, so the override also holds for the rules `together` with RULE.
        """
        if not site["gres"]:
            return
        counts = defaultdict(list)
        for name, given in self._workflow.resource_settings._parsed_overwrite_resources.items():
            if "gpu" in given:
                counts[together.get(name, name)].append(given["gpu"])
        for rule in self._workflow.rules:
            if asked := counts.get(together.get(rule.name, rule.name)):
                rule.resources["gpu"], rule.resources["gres"] = None, _gres_for(site, asked)

    def grow_what_ran_out(self) -> None:
        """Record why a cluster's jobs fail. To a resource, `attempt` then counts only the failures
        that more of it would cure, in our rules and in a profile's defaults alike."""
        from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

        # A logger plugin would not do: Snakemake drops the message of a failed group of jobs.
        report = RemoteExecutor.print_job_error

        def recorded(executor: Any, submitted: Any, msg: str | None = None, **more: Any) -> None:
            logs = [Path(log) for log in more.get("aux_logs") or () if log]
            failure = FailedAttempt.reported(msg or "", logs)
            for job in _members(submitted.job):
                self._failed_attempts[_key(job.rule.name, job.wildcards)].append(failure)
            report(executor, submitted, msg, **more)
            executor.logger.error(f"{submitted.job.name}: {failure.account}")

        RemoteExecutor.print_job_error = recorded
        for rule in self._workflow.rules:
            for name in GROWING:
                if name in rule.resources and rule.resources[name].is_evaluable():
                    rule.resources[name] = self._by_own_attempts(rule.name, rule.resources[name])

    def _by_own_attempts(self, rule: str, resource: Any) -> Callable[..., Any]:
        def evaluate(wildcards: Any, attempt: int, **given: Any) -> Any:
            own = attempt_for(resource.name, attempt, self._failed_attempts[_key(rule, wildcards)])
            return resource.evaluate(wildcards, attempt=own, **given).value

        return evaluate

    def before_locking(self, claim: Callable[[Path], str]) -> None:
        """Call `claim` on the folder of lock files, and add its line to each new one."""

        def prepare() -> None:
            if self.action in {"run", "touch"} and self._workflow.execution_settings.lock:
                persistence = self._workflow.persistence
                write, line = persistence._write_locks, claim(persistence.path / "locks")
                persistence._write_locks = lambda kind, keys: write(kind, [line, *keys])

        _before(self._workflow, "_build_dag", prepare)

    def before_choosing(self, review: Callable[[], None]) -> None:
        """Call `review` once the jobs are known, before Snakemake decides which must run."""
        workflow = self._workflow
        _before(workflow, "_build_dag", lambda: _before(workflow.dag, "update_conda_envs", review))

    def after_planning(self, inspect: Callable[[], None]) -> None:
        """Call `inspect`, once, when the jobs to run and their allocations are known."""
        workflow = self._workflow
        _before(
            workflow, "_build_dag", lambda: _after(workflow.dag, "update_ready", cache(inspect))
        )

    def steps(self) -> list[Step]:
        """All that the targets rest on, to run or not. Each follows those that make its inputs."""
        return [_step(job) for level in self._workflow.dag.toposorted() for job in level]

    def will_run(self, step: Step) -> bool:
        return bool(self._workflow.dag.needrun(step.job))

    def failed(self) -> list[list[FailedJob]]:
        """The jobs of each failed submission."""
        return [list(map(self._failure, _members(job))) for job in self._workflow.scheduler.failed]

    def _failure(self, job: Any) -> FailedJob:
        step = _step(job)
        attempts = self._failed_attempts[_key(step.rule, step.wildcards)]
        return FailedJob(step.rule, step.wildcards.get("model"), step.logs, attempts)

    def submissions(self) -> list[dict[str, Any]]:
        """The rules, model and resources of each job that a cluster would be sent."""
        from snakemake.resources import GroupResources

        found = []
        for job in self._to_run():
            members = _members(job)
            if members[0].rule.name in self._workflow._localrules or members[0].rule.norun:
                continue
            if job.is_group():  # A dry run would add up its jobs as if they all ran at once.
                limits = self._workflow.global_resources
                resources = GroupResources.basic_layered(job.toposorted, limits, False)
            else:
                resources = job.resources
            plain = {k: v for k, v in resources.items() if type(v) in {int, str}}
            found.append(
                {
                    "rules": sorted({member.rule.name for member in members}),
                    "model": members[0].wildcards_dict.get("model"),
                    "resources": plain | {"threads": resources["_cores"]},
                }
            )
        return found

    def _to_run(self) -> set[Any]:
        dag = self._workflow.dag
        return {dag.get_job_group(job) or job for job in dag.needrun_jobs()}

    def rerun(self, step: Step, missing: Collection[Path]) -> None:
        lacking = [file for file in step.job.output if Path(file) in missing]
        if lacking:
            self._workflow.dag.reason(step.job).missing_output.update(lacking)
        else:
            self._workflow.dag.forcefiles.update(step.job.output)

    def trust(self, steps: Iterable[Step]) -> None:
        """Rerun these neither for their times, which a copy sets in any order, nor for the params
        that Snakemake remembers, which may be those of a failed attempt."""
        from snakemake.jobs import Job

        jobs, oldest = {step.job for step in steps}, Job.output_mintime.fget

        async def output_mintime(job: Any) -> Any:
            return math.inf if job in jobs else await oldest(job)

        Job.output_mintime = property(output_mintime)
        persistence = self._workflow.persistence
        changed = persistence.params_changed
        persistence.params_changed = lambda job, **file: job not in jobs and changed(job, **file)


def _names(choices: Iterable[Any]) -> set[str]:
    return {choice.name for choice in choices}


def _members(job: Any) -> list[Any]:
    return list(job) if job.is_group() else [job]


def _step(job: Any) -> Step:
    params, recipe = dict(job.params.items()), None
    if "files" in params:
        settings, files = json.loads(params["settings"]), json.loads(params["files"])
        recipe = Recipe.of(params["code"], settings, files)
    logs = [Path(log) for log in job.log]
    rule, wildcards = job.rule, dict(job.wildcards_dict or {})
    timings = [Path(job.benchmark)] if job.benchmark else []
    return Step(rule.name, wildcards, logs, timings, recipe, job)


def _key(rule: str, wildcards: Any) -> _JobKey:
    return rule, frozenset(wildcards.items())


def _gres_for(site: ClusterSettings, counts: Iterable[Any]) -> Callable[..., str | None]:
    def gres(wildcards: Any, **given: Any) -> str | None:
        most = max(count.evaluate(wildcards, **given).value for count in counts)
        return gpu_resources(site, most).get("gres")

    return gres


def _group_if(turn: Any, name: str) -> Callable[[Any], str | None]:
    return lambda wildcards: f"{name}-{wildcards.model}" if turn.evaluate(wildcards).value else None


def _after(owner: Any, method: str, action: Callable[[], None]) -> None:
    original = getattr(owner, method)

    def followed(*args: Any, **options: Any) -> None:
        original(*args, **options)
        action()

    setattr(owner, method, followed)


def _before(owner: Any, method: str, action: Callable[[], None]) -> None:
    original = getattr(owner, method)

    def preceded(*args: Any, **options: Any) -> Any:
        action()
        return original(*args, **options)

    setattr(owner, method, preceded)
