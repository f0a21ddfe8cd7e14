"""This run's numbers beside the published ones."""

import polars as pl

from brewlens.core.installation import PUBLISHED_VALUES
from brewlens.report.paper import published
from brewlens.report.paper.counterparts import COUNTERPARTS
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def against_paper(results: Results, settings: Settings) -> Made:
    """`settings["compared"]` names the tables, of those in COUNTERPARTS, that the run has."""
    frames = {name: results.table(name) for name in settings["compared"]}
    frames["statistics"] = results.read(layout.STATISTICS)
    ours = pl.concat(COUNTERPARTS[name](frame) for name, frame in frames.items())
    ids = {model["name"]: model["id"] for model in settings["described"]}
    extra = dict(settings["extra_models"])
    run = published.Run(ids, extra, settings["families"], settings["tasks"])
    given = published.read_published(PUBLISHED_VALUES), ours, run
    return {
        "against_paper": published.against_paper(*given),
        "published_context": published.published_context(*given),
    }
