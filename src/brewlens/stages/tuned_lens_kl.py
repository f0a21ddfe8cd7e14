"""How well each model's tuned lens fits, beside the logit lens."""

import polars as pl

from brewlens.analysis.columns import labelled
from brewlens.core.settings import ForModels
from brewlens.lenses.optional.tuned import TUNED_LENS
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


def tuned_lens_kl(results: Results, settings: ForModels) -> Frames:
    fits = (
        labelled(results.read(layout.TUNED_FIT, model=model), model=model)
        for model in settings["models"]
    )
    return {"tuned_lens_kl": pl.concat(fits)}


TUNED_LENS_KL = Stage(
    tuned_lens_kl,
    ForModels,
    [Table("tuned_lens_kl", Section.LENSES, "The tuned lens's held-out KL")],
    applies=TUNED_LENS.applies,
)
