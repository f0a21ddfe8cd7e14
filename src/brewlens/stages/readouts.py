"""Ways to read an answer without its label, beside the model's own output."""

import polars as pl

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.readouts import readout_table
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.types import Made, Settings
from brewlens.stages.with_lenses import with_lenses
from brewlens.storage.results import Results


def readouts(results: Results, settings: Settings) -> Made:
    statistics = settings["statistics"]
    tables = (
        readout_table(
            read_trajectories(results, model, task), Bootstrap.of(statistics), statistics["seed"]
        )
        for model, task in with_lenses(results, settings)
    )
    return {"readouts": pl.concat(tables)}
