"""The last words of a failed run: each job's cause, and how to finish without a failed model."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORK_IS_KEPT = "Finished work is kept: the same command carries on from here."


@dataclass(frozen=True)
class FailedJob:
    rule: str
    model: str | None
    logs: list[Path]


def explain(failed: Iterable[Sequence[FailedJob]], config: Mapping[str, Any]) -> str:
    """Each of `failed` holds the jobs that were submitted as one.

    `config` is the run's config before `exclude_models` is applied.
    """
    jobs = sorted(map(_culprit, failed), key=lambda job: (job.rule, job.logs))
    lines = []
    for job in jobs:
        where = "".join(f" ({log})" for log in job.logs)
        lines += [f"brewlens: {job.rule} failed{where}:", f"  {_cause(job)}"]
    lines.append(WORK_IS_KEPT)
    return "\n".join(["", *lines, *_without({job.model for job in jobs if job.model}, config)])


def _culprit(jobs: Sequence[FailedJob]) -> FailedJob:
    """The last to start. The others had finished, or have only an earlier run's logs."""

    def last_written(job: FailedJob) -> float:
        return max((log.stat().st_mtime for log in job.logs if log.is_file()), default=0)

    return max(jobs, key=last_written)


def _cause(job: FailedJob) -> str:
    text = "".join(log.read_text("utf-8", "replace") for log in job.logs if log.is_file())
    _, marker, message = f"\n{text}".rpartition("\nbrewlens: ")
    if marker:
        return message.strip()
    if "Traceback (most recent call last)" in text:
        return text.strip().splitlines()[-1]
    return "No error in its log: it was killed (time, memory, a cancellation) or never started."


def _without(failed: set[str], config: Mapping[str, Any]) -> list[str]:
    excluded = sorted({*failed, *config["exclude_models"]})
    others = [model["name"] for model in config["models"] if model["name"] not in excluded]
    if not failed or not others:
        return []
    settings = [f"exclude_models={json.dumps(excluded)}"]
    if config["anchor"] in failed:
        settings.append(f"anchor={others[0]}")
    return [f"To finish without {', '.join(sorted(failed))}, add: --config {shlex.join(settings)}"]
