"""This run's numbers beside the published ones."""

import polars as pl

from brewlens.core.installation import PUBLISHED_VALUES
from brewlens.core.settings import Described, Enabled, ForModels, Named, Tasks
from brewlens.report.paper import published
from brewlens.report.paper.counterparts import COUNTERPARTS
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


class _Settings(Tasks):
    described: list[Described]
    extra_models: list[Named]
    families: list[str]
    causal: ForModels
    cruxeval: Enabled


def compared(settings: _Settings) -> list[str]:
    """The run's tables that have published counterparts."""
    causal = ["skipping_rescue", "reinjection_rescue", "patching_flips", "patching_jump"]
    return [
        "model_comparison",
        *(causal if settings["causal"]["models"] else []),
        *("detection_auc", "detection_lenses"),
        *(["cruxeval_accuracy"] if settings["cruxeval"]["enabled"] else []),
    ]


def against_paper(results: Results, settings: _Settings) -> Frames:
    frames = {name: results.table(name) for name in compared(settings)}
    frames["statistics"] = results.read(layout.STATISTICS)
    ours = pl.concat(COUNTERPARTS[name](frame) for name, frame in frames.items())
    ids, extra = (
        {model["name"]: model["id"] for model in models}
        for models in (settings["described"], settings["extra_models"])
    )
    run = published.OurRun(ids, extra, settings["families"], settings["tasks"])
    given = published.read_published(PUBLISHED_VALUES), ours, run
    return {
        "against_paper": published.against_paper(*given),
        "published_context": published.published_context(*given),
    }


AGAINST_PAPER = Stage(
    against_paper,
    _Settings,
    [
        Table(
            "against_paper",
            Section.PAPER,
            "Models that the paper covers",
            why_empty="None of this run's models is one of the paper's. The table "
            "published_context sets this run beside the paper's other models.",
        ),
        Table(
            "published_context",
            Section.PAPER,
            "Other models, with published context",
            why_empty="It is for models that the paper does not cover, on the paper's tasks. "
            "For the models that it covers, see the table against_paper.",
        ),
    ],
)
