"""How a workflow script receives its files and settings."""

import argparse
import gc
import hashlib
import json
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.storage import parquet

RESULTS = Path("results")


@dataclass(frozen=True)
class Job:
    rule: str
    code: str
    settings: dict[str, Any]
    wildcards: dict[str, str]
    named_inputs: dict[str, str | list[str]]
    named_outputs: dict[str, str]

    def input(self, name: str) -> Path:
        (path,) = self.inputs(name)
        return path

    def inputs(self, name: str) -> list[Path]:
        paths = self.named_inputs.get(name, [])
        return [Path(paths)] if isinstance(paths, str) else [Path(path) for path in paths]

    def output(self, name: str) -> Path:
        return Path(self.named_outputs[name])

    @property
    def key(self) -> str:
        """A digest of this job's code and settings."""
        identity = json.dumps([self.rule, self.code, self.settings, self.wildcards], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()

    def provenance(self, **extra: Any) -> dict[str, Any]:
        """This job's settings, with the models and the seed that its inputs came from."""
        record: dict[str, Any] = {"rule": self.rule, "settings": self.settings, "models": {}}
        for name in self.named_inputs:
            for path in self.inputs(name):
                if path.suffix == ".parquet" and path.is_relative_to(RESULTS):
                    upstream = parquet.provenance(path)
                    record["models"] |= upstream.get("models", {})
                    if "seed" in upstream:
                        record["seed"] = upstream["seed"]
        return record | extra


def run(main: Callable[[Job], None]) -> None:
    """Call `main` with the job on the command line. Bad input ends in one line, not a traceback."""
    parser = argparse.ArgumentParser(description="One job of the brewlens workflow.")
    parser.add_argument("rule")
    parser.add_argument("code")
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("files", type=json.loads)
    given = parser.parse_args()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("brewlens").setLevel(logging.INFO)
    gc.freeze()  # Otherwise each collection, and the exit, walks everything that was imported.
    try:
        main(Job(given.rule, given.code, given.settings, **given.files))
    except BrewlensError as error:
        sys.exit(f"brewlens: {error}")
