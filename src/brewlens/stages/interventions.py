"""One model's rows of each intervention, gathered over the tasks."""

from collections.abc import Sequence

import polars as pl

from brewlens.causal.catalogue import INJECTIONS
from brewlens.stages.stage import Frames, PartStage
from brewlens.storage import layout
from brewlens.storage.results import Results


def interventions(results: Results, model: str, tasks: Sequence[str]) -> Frames:
    return {
        layout.TRIALS.format(model=model, experiment=name): pl.concat(
            [results.read(layout.TASK_TRIALS, model=model, task=t, experiment=name) for t in tasks],
            how="diagonal",  # Rows stored by an older version have fewer columns.
        )
        for name in (injection.name for injection in INJECTIONS)
    }


INTERVENTIONS = PartStage(interventions, lambda settings, _: {"tasks": settings["tasks"]})
