"""The summary of a run as HTML: for a notebook, as a page, and as the report's opening view."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from brewlens.report import glossary
from brewlens.report.summary import cases as sorting
from brewlens.report.summary import evidence, headline
from brewlens.report.summary.lead import leads
from brewlens.storage import layout

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>Summary</title>
<style>
/* Snakemake's report puts this in a narrow column beside the rule graph: take the whole width. */
.prose:has(.run-summary) { max-width: 64rem }
div:has(> div > .prose .run-summary) {
  flex-direction: column; align-self: flex-start; padding: .5rem min(2rem, 2vw); min-width: 0
}
div:has(> .prose .run-summary) { width: 100% }
</style>
"""


@dataclass(frozen=True)
class Folder:
    """What a summary adds in a results folder, where it also links to the other results."""

    seeds: Mapping[str, int]
    versions: Mapping[str, Sequence[str]]
    #: The paths of the tables' pages and of the figures, by category.
    delivered: Mapping[str, Sequence[str]]
    #: The links to figures that the folder lacks, since they would be empty.
    left_out: Collection[str]


def summary_fragment(
    cases: Sequence[sorting.Case],
    lines: Sequence[headline.Line],
    records: Mapping[str, Any],
    settings: Mapping[str, Any],
    picture: str,
    folder: Folder | None = None,
    optional: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
) -> str:
    """One element, without scripts, whose styles reach nothing outside it.

    `records` is the provenance of each model. `settings` has `anchor`, `statistics` and
    `findings`. `picture` is the anchor's accuracy by layer, as a PNG in base64. `optional` has
    the rows of those `OPTIONAL_TABLES` that the run has.
    """
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        Path(__file__).with_name("fragment.html").read_text(encoding="utf-8")
    )
    return template.render(
        cases=cases,
        lines=lines,
        records=records,
        settings=settings,
        picture=picture,
        folder=folder,
        optional=optional or {},
        glossary=glossary,
        explainer=glossary.Explainer(),
        leads=leads,
        sorting=sorting,
        headline=headline,
        evidence=evidence,
    )


def summary_page(fragment: str) -> str:
    """The page is whole without its script, which only keeps the reader's place.

    Snakemake quotes this page inside a script of its own, which a script's end tag would cut off.
    """
    script = f"Object.assign(document.createElement('script'), {{src: '{layout.VIEWER}'}})"
    return f'{_PAGE}<body onload="document.head.append({script})">\n{fragment}\n'
