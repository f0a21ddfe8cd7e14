"""A run summed up, for the terminal and as a page."""

from brewlens.report.summary.headline import headline
from brewlens.report.summary.page import summary_page
from brewlens.report.summary.text import summary_text
from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def summary(results: Results, settings: Settings) -> dict[str, str]:
    """Text by its path in `layout`."""
    lines = headline(results.read(layout.STATISTICS))
    records = results.provenance(layout.STATISTICS)["models"]
    return {
        layout.SUMMARY_TEXT: summary_text(lines),
        layout.SUMMARY_PAGE: summary_page(lines, records, settings["statistics"]),
    }
