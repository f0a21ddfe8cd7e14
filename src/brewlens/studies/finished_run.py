"""A finished run's probes for one model and task, and the settings that its labels came from."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.identity import described, same_model
from brewlens.core.task import ALIASES
from brewlens.lenses.classes import Classes
from brewlens.lenses.fitted import Probes
from brewlens.lenses.folds import UNSCORED
from brewlens.lenses.probe_weights import read_probes
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import why_no_probe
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
        self.classes = Classes.of(self.task, examples)
        #: Why the run has no probes, if it has none.
        self.no_probe = why_no_probe(results, **names)
        kept = ["id", "prompt", "question", *["choices"] * (not self.task.fixed)]
        kept += [ALIASES] * (ALIASES in examples)
        self._examples = examples.select(*kept).join(
            results.read(layout.FOLDS, task=place.name), on="id", maintain_order="left"
        )
        #: The CSD target, if the run fixed one.
        self.target: str | None = settings(layout.DECODED)["target"]
        self.csd_residual_class: bool = settings(layout.CSD)["residual_class"]
        self.criteria = Criteria(**settings(layout.LABELS))

    def require_model(self, record: Mapping[str, Any]) -> None:
        """Refuse another model than the run's, whose numbers would look fine and mean nothing."""
        if not same_model(record, self.model):
            raise BrewlensError(
                f"The probes in {self.folder} were fitted on another model: "
                f"{described(self.model)}, not {described(record)}. "
                "Trace that model, or run the workflow on this one."
            )
        if "bos" in self.model and record["bos"] != self.model["bos"]:
            raise BrewlensError(
                f"The probes in {self.folder} were fitted on prompts that begin with the tokens "
                f"{self.model['bos']}, and this tokenizer begins them with {record['bos']}. Use "
                "the run's tokenizer, or run the workflow again."
            )
        if record["dtype"] != self.model["dtype"]:
            log.warning(
                "The probes were fitted on %s states and this model runs in %s, so close calls "
                "may differ from the run's.",
                self.model["dtype"],
                record["dtype"],
            )

    def load_options(self) -> dict[str, Any]:
        """The arguments of `load`, beside the id, that give the run's model again."""
        # The hub's main branch may have moved on. Other revisions are digests, with a prefix.
        revision = None if ":" in self.model["revision"] else self.model["revision"]
        return {
            "revision": revision,
            "tokenizer": self.model.get("tokenizer", {}).get("id"),
            # Runs that did not record it read them as text.
            "special_tokens": self.model.get("special_tokens", "text"),
        }

    def probes_for(self, prompt: str) -> tuple[int, Probes]:
        """The fold that held this prompt out, or the first for any other prompt."""
        folds = self._copies(prompt)["fold"]
        fold = next((k for k in folds if k != UNSCORED), 0)
        if (folds != fold).any():
            log.warning("This prompt is among the probe's training rows, which flatters the probe.")
        return fold, read_probes(self.folder / _WEIGHTS, fold)

    def sample(self, prompt: str) -> dict[str, Any]:
        """The `question` and any `choices` that the run gave this very prompt, if it has it."""
        return next(self._copies(prompt).iter_rows(named=True), {})

    def _copies(self, prompt: str) -> pl.DataFrame:
        return self._examples.filter(pl.col("prompt") == prompt)
