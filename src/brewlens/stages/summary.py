"""A run summed up, for the terminal and as HTML. Its findings come first."""

from brewlens.report.summary import page
from brewlens.report.summary.headline import headline
from brewlens.report.summary.text import summary_text
from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def summary(results: Results, settings: Settings) -> dict[str, str]:
    """Text by its path in `layout`."""
    lines = headline(results.read(layout.STATISTICS))
    return {
        layout.SUMMARY_TEXT: summary_text(results.table("findings"), lines),
        layout.SUMMARY_PAGE: page.summary_page(summary_fragment(results, settings)),
    }


def summary_fragment(results: Results, settings: Settings) -> str:
    """HTML that is safe to embed in another page, such as a notebook."""
    lines = headline(results.read(layout.STATISTICS))
    records = results.provenance(layout.STATISTICS)["models"]
    return page.summary_fragment(results.table("findings"), lines, records, settings)
