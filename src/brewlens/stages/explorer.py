"""The page for browsing single samples."""

from html import escape

from brewlens.outcomes.labels import why_unlabelled
from brewlens.outcomes.taxonomy import Criteria
from brewlens.report.explorer.content import content
from brewlens.report.explorer.page import page
from brewlens.report.tables import html_page
from brewlens.stages.types import Settings
from brewlens.storage.results import Results


def explorer(results: Results, settings: Settings) -> str:
    """It shows the interventions of the models under `settings["causal"]["models"]`."""
    if reason := why_unlabelled(results):
        return html_page("No outcomes to explore", f"<p>{escape(reason)}</p>")
    limit, criteria = settings["explorer"]["max_samples"], Criteria(**settings["outcomes"])
    return page(content(results, settings["causal"]["models"], limit, criteria))
