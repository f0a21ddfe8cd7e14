"""The summary of a run as HTML. It is a page of its own, and the report's opening view."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from brewlens.report.summary.headline import METRICS, Line, by_model, findings, verdict


def summary_page(
    lines: Sequence[Line], records: Mapping[str, Any], resampling: Mapping[str, int]
) -> str:
    """`records` is the provenance of each model; `resampling` the `statistics` config section."""
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    )
    return template.render(
        models=by_model(lines),
        records=records,
        resampling=resampling,
        metrics=METRICS,
        findings=list(findings(lines)),
        verdict=verdict,
    )
