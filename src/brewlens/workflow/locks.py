"""Snakemake's locks name no owner. Ours do, so that a killed run's lock can be released."""

import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

_MARK = "brewlens-owner "
#: Every process that a run starts inherits this, and may outlive the run.
_TOKEN = "BREWLENS_RUN"


def claim(submits: bool) -> str:
    """A line for this process's lock files."""
    os.environ[_TOKEN] = uuid.uuid4().hex
    owner = {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": _started(psutil.Process()),
        "token": os.environ[_TOKEN],
        "submits": submits,
    }
    return _MARK + json.dumps(owner)


def release_abandoned(folder: Path, say: Callable[[str], None]) -> None:
    """Remove the lock files whose owner, and all that it started, are known to be gone."""
    for line in set(_claims(folder).values()):
        owner = json.loads(line.removeprefix(_MARK))
        if doubt := _doubt(owner):
            say(f"brewlens: {doubt}")
            continue
        if orphans := _orphans(owner):
            say(f"brewlens: waiting for the jobs of a killed run to end (processes {orphans}).")
        while _orphans(owner):
            time.sleep(0.5)
        # Read again: another run may have taken a file's name meanwhile.
        for file in [file for file, found in _claims(folder).items() if found == line]:
            file.unlink(missing_ok=True)
        say(f"brewlens: released the lock of process {owner['pid']}, which is gone.")


def _claims(folder: Path) -> dict[Path, str]:
    return {
        file: line
        for file in folder.glob("*.lock")
        for line in file.read_text(errors="replace").splitlines()
        if line.startswith(_MARK)
    }


def _doubt(owner: dict[str, Any]) -> str | None:
    held = f"process {owner['pid']} on {owner['host']} holds a lock here"
    if owner["host"] != socket.gethostname():
        return f"{held}. Run this command on that host, or `--unlock` if you know that it is gone."
    if _lives(owner):
        return f"{held}, and is still running."
    if not owner["submits"]:
        return None
    try:
        jobs = " ".join(_slurm_jobs())
    except (OSError, subprocess.SubprocessError) as error:
        return f"{held}. It is gone, but squeue cannot say whether its jobs are ({error})."
    if jobs:
        return f"{held}. It is gone, but its jobs are not: wait for them, or `scancel {jobs}`."
    return None


def _started(process: psutil.Process) -> float:
    """Seconds after boot, which setting the clock leaves as they are."""
    return float(process.create_time() - psutil.boot_time())


def _lives(owner: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(owner["pid"])
        same = abs(_started(process) - owner["started"]) < 2  # Process ids are reused.
        return bool(same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _orphans(owner: dict[str, Any]) -> str:
    return " ".join(
        str(process.pid)
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(_TOKEN) == owner["token"]
    )


def _slurm_jobs() -> list[str]:
    """Those that Snakemake submitted from this folder. It names the rule in a job's comment."""
    command = ["squeue", "--noheader", "--user", str(os.getuid()), "--format", "%i|%k|%Z"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    jobs = (line.split("|", 2) for line in listed.splitlines() if line.count("|") >= 2)
    return [
        job
        for job, comment, folder in jobs
        if comment.startswith(("rule_", "group_")) and Path(folder).resolve() == Path.cwd()
    ]
