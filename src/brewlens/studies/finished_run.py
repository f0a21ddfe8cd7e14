"""A finished run's probes for one model and task, and the settings that its labels came from."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.lenses.folds import UNSCORED
from brewlens.lenses.probe import Probes
from brewlens.lenses.probe_weights import read_probes
from brewlens.outcomes.taxonomy import Criteria
from brewlens.storage import layout
from brewlens.storage.results import Results

log = logging.getLogger(__name__)

_WEIGHTS = Path(layout.PROBE_WEIGHTS).name


class FinishedRun:
    """`folder` is `results/lenses/MODEL/TASK`, in its place among the run's other results."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / _WEIGHTS).is_file():
            found = sorted(str(path.parent) for path in self.folder.glob(f"**/{_WEIGHTS}"))
            choices = f"one of: {', '.join(found)}" if found else "results/lenses/MODEL/TASK"
            raise BrewlensError(f"{folder} holds no {_WEIGHTS}. Give a run's folder, {choices}.")
        place = self.folder.resolve()
        results, names = Results(place.parents[2]), {"model": place.parent.name, "task": place.name}

        def settings(path: str) -> dict[str, Any]:
            return dict(results.provenance(path, **names)["settings"])

        #: The provenance of the model that the probes were fitted on.
        self.model: dict[str, Any]
        (self.model,) = results.provenance(layout.PROBE_WEIGHTS, **names)["models"].values()
        self.task, examples = results.task(place.name), results.examples(place.name)
        self._examples = examples.select("id", "prompt", "question").join(
            results.read(layout.FOLDS, task=place.name), on="id", maintain_order="left"
        )
        self._target: str | None = settings(layout.DECODED)["target"]
        self.csd_residual_class: bool = settings(layout.CSD)["residual_class"]
        self.criteria = Criteria(**settings(layout.LABELS))

    def require_model(self, record: Mapping[str, Any]) -> None:
        """Probes of other weights would give numbers that look fine and mean nothing."""
        if record.get("revision") != self.model["revision"]:
            raise BrewlensError(
                f"The probes in {self.folder} were fitted on another model: {self.model['id']} at "
                f"{self.model['revision']}, not {record.get('id')} at {record.get('revision')}. "
                "Trace that model, or run the workflow on this one."
            )
        if record["dtype"] != self.model["dtype"]:
            log.warning(
                "The probes were fitted on %s states and this model runs in %s, so close calls "
                "may differ from the run's.",
                self.model["dtype"],
                record["dtype"],
            )

    def probes_for(self, prompt: str) -> tuple[int, Probes]:
        """The fold that held this prompt out, or the first for any other prompt."""
        folds = self._copies(prompt)["fold"]
        fold = next((k for k in folds if k != UNSCORED), 0)
        if (folds != fold).any():
            log.warning("This prompt is among the probe's training rows, which flatters the probe.")
        return fold, read_probes(self.folder / _WEIGHTS, fold)

    def question_for(self, prompt: str) -> str | None:
        """The CSD target that the run fixed, or that it gave this very prompt."""
        return self._target or next(iter(self._copies(prompt)["question"]), None)

    def _copies(self, prompt: str) -> pl.DataFrame:
        return self._examples.filter(pl.col("prompt") == prompt)
