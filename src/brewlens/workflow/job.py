"""How a workflow script receives its files and settings."""

import argparse
import gc
import hashlib
import json
import logging
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.files import file_digest
from brewlens.core.task import Task
from brewlens.stages.stage import Frames, deferred
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.records import Recipe
from brewlens.storage.results import JobResults, Results
from brewlens.workflow import backups

log = logging.getLogger(__name__)

#: What drew the examples, and what made the prompts of CRUXEval's.
_INHERITED = ("seed", "template")


@dataclass(frozen=True)
class Job:
    rule: str
    code: str
    #: As JSON gives them. Each stage has a type for its own.
    settings: Any
    wildcards: dict[str, Any]
    named_inputs: dict[str, str | list[str]]
    named_outputs: dict[str, str]
    folder: str = layout.DEFAULT_FOLDER
    #: MODULE:FUNCTION, for the scripts that run any stage of their kind.
    stage: str = ""
    #: Each raises an error if files that the job is still reading have changed.
    watches: list[Callable[[], None]] = field(default_factory=list)

    @property
    def results(self) -> Results:
        return JobResults(self.folder, self.recipe.inputs)

    @property
    def function(self) -> Callable[..., Any]:
        return deferred(self.stage)

    def input(self, name: str) -> Path:
        (path,) = self.inputs(name)
        return path

    def inputs(self, name: str) -> list[Path]:
        paths = self.named_inputs.get(name, [])
        return [Path(paths)] if isinstance(paths, str) else [Path(path) for path in paths]

    def output(self, name: str) -> Path:
        return Path(self.named_outputs[name])

    @property
    def recipe(self) -> Recipe:
        return Recipe.of(self.code, self.settings, vars(self))

    @property
    def key(self) -> str:
        """A digest of this job's code and settings."""
        identity = json.dumps([self.rule, self.code, self.settings, self.wildcards], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()

    def provenance(self, **extra: Any) -> dict[str, Any]:
        """This job's settings and digests, with the models and the seed behind its inputs."""
        record: dict[str, Any] = {"rule": self.rule, "settings": self.settings, "models": {}}
        recipe = self.recipe
        record["digests"] = {"code": self.code, "inputs": recipe.fingerprints(recipe.inputs)}
        for name in self.named_inputs:
            for path in self.inputs(name):
                if path.suffix == ".parquet" and path.is_relative_to(self.folder):
                    upstream = parquet.provenance(path)
                    record["models"] |= upstream.get("models", {})
                    record |= {key: upstream[key] for key in _INHERITED if key in upstream}
        return record | extra

    def require_as_planned(self, source: object, content: object) -> None:
        """Refuse the user's files if their digest, `content`, is not the one in the settings.

        Call it after reading them. Otherwise their results would be recorded as the old files'.
        """
        if content != self.settings["content"]:
            raise BrewlensError(
                f"{source} changed after this run had started. Run it again, and leave the files "
                "as they are until it ends."
            )

    def require_unchanged(self) -> None:
        for watch in self.watches:
            watch()

    def store(self, made: Frames) -> None:
        """Write frames at their paths in `layout`."""
        provenance = self.provenance()
        for path, frame in made.items():
            parquet.write(frame, Path(self.folder, path.format(**self.wildcards)), provenance)

    def store_examples(self, task: Task, examples: pl.DataFrame) -> None:
        """Write a task's examples, with its description and the seed that drew them."""
        provenance = self.provenance(task=asdict(task), seed=self.settings["seed"])
        parquet.write(examples, self.output("examples"), provenance)

    def checkpoint(self, record: dict[str, Any]) -> Checkpoint:
        """For a job that runs the model of this record. Shards are keyed by all that it reads."""
        inputs = [file_digest(p).hex() for name in self.named_inputs for p in self.inputs(name)]
        return Checkpoint(
            {name: self.output(name) for name in self.named_outputs},
            self.provenance(models={self.wildcards["model"]: record}),
            json.dumps([self.key, inputs, record]),
            self.require_unchanged,
        )


def run(main: Callable[[Job], None]) -> None:
    """Call `main` with the job on the command line. Bad input ends in one line, not a traceback."""
    parser = argparse.ArgumentParser(description="One job of the brewlens workflow.")
    parser.add_argument("script")
    parser.add_argument("code")
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("files", type=json.loads)
    parser.add_argument(
        "--on-node", action="store_true", help="other jobs may share its allocation"
    )
    given = parser.parse_args()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("brewlens").setLevel(logging.INFO)
    gc.freeze()  # Otherwise each collection, and the exit, walks everything that was imported.
    try:
        rule = given.files.get("stage", given.script).rpartition(":")[2]
        job = Job(rule, given.code, given.settings, **given.files)
        _run_and_record(main, job, given.on_node)
    except BrewlensError as error:
        sys.exit(f"brewlens: {error}")


def _run_and_record(main: Callable[[Job], None], job: Job, on_node: bool) -> None:
    recipe = job.recipe
    inputs = recipe.fingerprints(recipe.inputs)
    if on_node and backups.reuse(recipe, inputs):
        log.info("Kept from an earlier attempt.")
        return
    main(job)
    job.require_unchanged()
    recipe.write_record(inputs, recipe.fingerprints(recipe.outputs))
    if on_node:
        backups.keep(recipe.outputs)
