"""The last words of a failed run: each job's cause, and how to finish without a failed model."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from brewlens.core.settings import Config
from brewlens.workflow.attempts import FailedAttempt

WORK_IS_KEPT = "Finished work is kept: the same command carries on from here."
_CHECK_SITE = "`brewlens check`, with this run's options, tries each request on the cluster."


@dataclass(frozen=True)
class FailedJob:
    rule: str
    model: str | None
    logs: list[Path]
    #: What a cluster reported of each attempt. Empty for a job that ran on this machine.
    attempts: Sequence[FailedAttempt] = ()


def explain(failed: Iterable[Sequence[FailedJob]], config: Config) -> str:
    """Each of `failed` holds the jobs that were submitted as one.

    `config` is the run's config before `exclude_models` is applied.
    """
    jobs = sorted(map(_culprit, failed), key=lambda job: (job.rule, job.logs))
    lines = []
    for job in jobs:
        where = "".join(f" ({log})" for log in job.logs if log.is_file())
        lines.append(f"brewlens: {job.rule} failed{where or _of_model(job)}:")
        lines += [f"  {cause}" for cause in _causes(job)]
    if not all(attempt.queued for job in jobs for attempt in job.attempts[-1:]):
        lines.append(_CHECK_SITE)
    lines.append(WORK_IS_KEPT)
    return "\n".join(["", *lines, *_without({job.model for job in jobs if job.model}, config)])


def _culprit(jobs: Sequence[FailedJob]) -> FailedJob:
    """The last to start. The others had finished, or have only an earlier run's logs."""

    def last_written(job: FailedJob) -> float:
        return max((log.stat().st_mtime for log in job.logs if log.is_file()), default=0)

    return max(jobs, key=last_written)


def _of_model(job: FailedJob) -> str:
    return f" for {job.model}" if job.model else ""


def _causes(job: FailedJob) -> list[str]:
    """The error in the job's own log, then what the cluster said of each attempt, once each."""
    never_queued = job.attempts and not job.attempts[-1].queued
    logged = None if never_queued else _logged_error(job)
    accounts = dict.fromkeys(attempt.account for attempt in job.attempts)
    causes = [*([logged] if logged else []), *accounts]
    return causes or ["No error in its log: it was killed, as when memory runs out."]


def _logged_error(job: FailedJob) -> str | None:
    text = "".join(log.read_text("utf-8", "replace") for log in job.logs if log.is_file())
    _, marker, message = f"\n{text}".rpartition("\nbrewlens: ")
    if marker:
        return message.strip()
    if "Traceback (most recent call last)" in text:
        return text.strip().splitlines()[-1]
    return None


def _without(failed: set[str], config: Config) -> list[str]:
    excluded = sorted({*failed, *config["exclude_models"]})
    others = [model["name"] for model in config["models"] if model["name"] not in excluded]
    if not failed or not others:
        return []
    settings = [f"exclude_models={json.dumps(excluded)}"]
    if config["anchor"] in failed:
        settings.append(f"anchor={others[0]}")
    return [f"To finish without {', '.join(sorted(failed))}, add: --config {shlex.join(settings)}"]
