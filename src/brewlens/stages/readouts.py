"""Ways to read an answer without its label, beside the model's own output."""

import polars as pl

from brewlens.analysis.intervals import Bootstrap
from brewlens.analysis.readouts import readout_table
from brewlens.core.settings import BootstrapSettings, Run
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.stages.with_lenses import with_lenses
from brewlens.storage.results import Results


class _Settings(Run):
    statistics: BootstrapSettings


def readouts(results: Results, settings: _Settings) -> Frames:
    statistics = settings["statistics"]
    tables = (
        readout_table(
            read_trajectories(results, model, task), Bootstrap.of(statistics), statistics["seed"]
        )
        for model, task in with_lenses(results, settings["models"], settings["tasks"])
    )
    return {"readouts": pl.concat(tables)}


READOUTS = Stage(
    readouts, _Settings, [Table("readouts", Section.OUTCOMES, "Read-outs that see no label")]
)
