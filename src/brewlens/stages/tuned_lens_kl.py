"""How well each model's tuned lens fits, beside the logit lens."""

import polars as pl

from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def tuned_lens_kl(results: Results, settings: Settings) -> Made:
    fits = (
        results.read(layout.TUNED_FIT, model=model).select(pl.lit(model).alias("model"), pl.all())
        for model in settings["models"]
    )
    return {"tuned_lens_kl": pl.concat(fits)}
