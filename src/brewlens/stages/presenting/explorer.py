"""The page for browsing single samples."""

from html import escape
from typing import TypedDict

from brewlens.core.settings import ExplorerSettings, ForModels, OutcomeSettings
from brewlens.outcomes.labels import why_unlabelled
from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.explorer.page import always_shown, content, page, score_cuts
from brewlens.report.tables import html_page
from brewlens.storage import layout
from brewlens.storage.results import Results


class PageSettings(TypedDict):
    explorer: ExplorerSettings
    outcomes: OutcomeSettings
    causal: ForModels
    counterfactuals: ForModels


def explorer(results: Results, settings: PageSettings) -> str:
    """The page, with the experiments of the models under `causal` and `counterfactuals`."""
    if (reason := why_unlabelled(results)) and not always_shown(results):
        return html_page("No outcomes to explore", f"<p>{escape(reason)}</p>")
    limit, criteria = settings["explorer"]["max_samples"], Criteria(**settings["outcomes"])
    asked = settings["counterfactuals"]["models"]
    paired = [model for model in asked if results.has(layout.HANDOVER, model=model)]
    shown = content(results, settings["causal"]["models"], limit, criteria, paired)
    return page(shown | {"cuts": score_cuts(results.table("detection_thresholds"))})
