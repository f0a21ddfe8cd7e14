"""The page for browsing single samples."""

from html import escape
from typing import TypedDict

from brewlens.core.settings import ExplorerSettings, ForModels, OutcomeSettings
from brewlens.outcomes.labels import why_unlabelled
from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.explorer.content import always_shown, content, score_cuts
from brewlens.report.explorer.page import page
from brewlens.report.table_page import html_page
from brewlens.storage import layout
from brewlens.storage.results import Results


class PageSettings(TypedDict):
    explorer: ExplorerSettings
    outcomes: OutcomeSettings
    causal: ForModels
    counterfactuals: ForModels


def explorer(results: Results, settings: PageSettings) -> str:
    """It shows the experiments of the `models` under `causal` and under `counterfactuals`."""
    if (reason := why_unlabelled(results)) and not always_shown(results):
        return html_page("No outcomes to explore", f"<p>{escape(reason)}</p>")
    limit, criteria = settings["explorer"]["max_samples"], Criteria(**settings["outcomes"])
    asked = settings["counterfactuals"]["models"]
    paired = [model for model in asked if results.has(layout.HANDOVER, model=model)]
    shown = content(results, settings["causal"]["models"], limit, criteria, paired)
    return page(shown | {"cuts": score_cuts(results.table("detection_thresholds"))})
