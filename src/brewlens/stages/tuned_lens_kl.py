"""How well each model's tuned lens fits, beside the logit lens."""

import polars as pl

from brewlens.analysis.columns import labelled
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def tuned_lens_kl(results: Results, settings: Settings) -> Made:
    fits = (
        labelled(results.read(layout.TUNED_FIT, model=model), model=model)
        for model in settings["models"]
    )
    return {"tuned_lens_kl": pl.concat(fits)}
