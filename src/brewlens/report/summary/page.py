"""The summary of a run as HTML: for a notebook, as a page, and as the report's opening view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined

from brewlens.analysis.findings.degenerate import KINDS
from brewlens.report.summary.evidence import evidence, figure_link, table_link
from brewlens.report.summary.findings import DETAILED_MODELS, spoken, tally
from brewlens.report.summary.headline import (
    DURATION,
    METRICS,
    Line,
    by_model,
    null_scope,
    probe_remark,
    side,
    tone,
)

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>Summary</title>
<style>
/* Snakemake's report puts this in a narrow column beside the rule graph: take the whole width. */
.prose:has(.run-summary) { max-width: 64rem }
div:has(> div > .prose .run-summary) {
  flex-direction: column; align-self: flex-start; padding: .5rem 2rem; min-width: 0
}
div:has(> .prose .run-summary) { width: 100% }
</style>
"""


@dataclass(frozen=True)
class Around:
    """What a summary has in a results folder, where it also links to the other results."""

    #: The anchor's accuracy by layer, as a PNG in base64.
    figure: str
    anchor: str
    seeds: Mapping[str, int]
    versions: Mapping[str, Sequence[str]]


def summary_fragment(
    findings: pl.DataFrame,
    lines: Sequence[Line],
    records: Mapping[str, Any],
    settings: Mapping[str, Any],
    around: Around | None = None,
) -> str:
    """One element, without scripts, whose styles reach nothing outside it.

    `records` is the provenance of each model. `settings` has `statistics` and `findings`.
    """
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        Path(__file__).with_name("fragment.html").read_text(encoding="utf-8")
    )
    return template.render(
        findings=findings,
        models=by_model(lines) if any(line.n for line in lines) else {},
        records=records,
        settings=settings,
        around=around,
        few=findings["model"].n_unique() <= DETAILED_MODELS,
        null_scope=null_scope(lines),
        probe_remark=probe_remark(lines),
        metrics=METRICS,
        duration=DURATION,
        degenerate=KINDS,
        **{helper.__name__: helper for helper in (side, tone, spoken, tally)},
        **{link.__name__: link for link in (evidence, figure_link, table_link)},
    )


def summary_page(fragment: str) -> str:
    return _PAGE + fragment
