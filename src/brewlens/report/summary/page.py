"""The summary of a run as HTML: for a notebook, as a page, and as the report's opening view."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, StrictUndefined

from brewlens.analysis.findings.degenerate import KINDS
from brewlens.report.summary.findings import DETAILED_MODELS, spoken, tally
from brewlens.report.summary.headline import (
    DURATION,
    METRICS,
    Line,
    by_model,
    null_scope,
    side,
    tone,
)

_PAGE = """<!doctype html>
<meta charset="utf-8">
<title>Summary</title>
<style>
/* Snakemake's report puts this in a narrow column beside the rule graph: take the whole width. */
.prose:has(.run-summary) { max-width: 64rem }
div:has(> div > .prose .run-summary) {
  flex-direction: column; align-self: flex-start; padding: 1rem 2rem; min-width: 0
}
div:has(> .prose .run-summary) { width: 100% }
</style>
"""


def summary_fragment(
    findings: pl.DataFrame,
    lines: Sequence[Line],
    records: Mapping[str, Any],
    settings: Mapping[str, Any],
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
        few=findings["model"].n_unique() <= DETAILED_MODELS,
        null_scope=null_scope(lines),
        metrics=METRICS,
        duration=DURATION,
        degenerate=KINDS,
        **{helper.__name__: helper for helper in (side, tone, spoken, tally)},
    )


def summary_page(fragment: str) -> str:
    return _PAGE + fragment
