"""What a run would be, as the Snakefile itself works it out from the user's options."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brewlens.core.files import write_text
from brewlens.core.settings import Config
from brewlens.workflow.internals import Snakemake

_DESTINATION = "BREWLENS_PLAN"


@dataclass
class RunPlan:
    config: Config | None = None
    #: Options that the SLURM plugin adds to every job. None for a run on this machine.
    slurm: dict[str, str] | None = None
    submissions: list[dict[str, Any]] = field(default_factory=list)
    #: Why Snakemake stopped before it had planned every job.
    refusal: str | None = None


def read_plan(snakemake_command: list[str]) -> RunPlan:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "plan.json")
        # A dry run would cap each job's threads at one.
        command = [*snakemake_command, "--dry-run", "--cores", "128"]
        env = os.environ | {_DESTINATION: str(file)}
        done = subprocess.run(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        plan = RunPlan(**json.loads(file.read_bytes())) if file.exists() else RunPlan()
    if done.returncode or plan.config is None:
        _, marker, message = f"\n{done.stdout}".rpartition("\nbrewlens: ")
        plan.refusal = (message if marker else done.stdout[-2000:]).strip()
    return plan


def offer_plan(snakemake: Snakemake, config: Config) -> None:
    """For the Snakefile. The config goes first, since bad data may stop what follows."""
    if _DESTINATION not in os.environ:
        return
    file = Path(os.environ[_DESTINATION])
    known = {"config": config, "slurm": snakemake.slurm_options()}
    write_text(json.dumps(known), file)

    def finish() -> None:
        write_text(json.dumps(known | {"submissions": snakemake.submissions()}), file)
        sys.exit()

    snakemake.after_planning(finish)
