"""Links from the summary to the other results, and the findings that each table bears on."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, urlencode

from brewlens.report import captions
from brewlens.report.summary.cases import Case, Finding, counted, grouped
from brewlens.storage import layout


class _ShownIn(NamedTuple):
    figure: str | None = None
    #: The tables that bear on the claim. The first has it by layer, or in every condition.
    tables: tuple[str, ...] = ()
    #: That table's filters, besides the model and the task.
    rows: tuple[tuple[str, str], ...] = ()


_CSD, _PROBE = (("lens", "csd"),), (("lens", "probe"),)
_SHOWN_IN = {
    "probe_beats_text": _ShownIn("lens_accuracy", ("lens_bands", "probe_controls"), _PROBE),
    "decodable": _ShownIn("lens_accuracy", ("lens_bands", "lens_accuracy"), _CSD),
    "brewing": _ShownIn("lens_accuracy", ("lens_onsets", "onsets", "stable_onsets")),
    "overprocessing": _ShownIn("lens_accuracy", ("lens_bands", "outcome_shares"), _CSD),
    "erasure": _ShownIn("lens_accuracy", ("lens_bands", "lens_onsets"), _CSD),
    "patching": _ShownIn("interventions", ("patching_flips", "patching_jump")),
    "skipping": _ShownIn("interventions", ("skipping_rescue",)),
    "reinjection": _ShownIn("interventions", ("reinjection_rescue",)),
    "ablation": _ShownIn("rewrite", ("rewrite_ablation",)),
    "mlp_ablation": _ShownIn("rewrite", ("rewrite_ablation",)),
    "transplant": _ShownIn("twins", ("twin_flips", "twin_transplant")),
    "handover": _ShownIn("handover", ("handover_summary",)),
}
#: The explorer's filters for the samples behind a claim.
_SAMPLES = {"overprocessing": {"outcome": "overprocessed"}, "handover": {"having": "handover"}}


def _shown_in(claim: str) -> _ShownIn:
    if claim.endswith("_vs_base"):
        return _ShownIn(tables=("base_differences",))
    return _SHOWN_IN.get(claim, _ShownIn())


def evidence(finding: Finding) -> dict[str, str]:
    """Links from the results folder, by their text. "table" opens the finding's own numbers."""
    claim, own = finding["claim"], {key: finding[key] for key in ("model", "task")}
    shown = _shown_in(claim)
    links = {"table": f"{table_link('findings')}#{urlencode(own | {'claim': claim})}"}
    if shown.figure:
        links["figure"] = figure_link(shown.figure, own["model"])
    if shown.tables:
        links["details"] = f"{table_link(shown.tables[0])}#{urlencode(own | dict(shown.rows))}"
    if claim in _SAMPLES:
        links["samples"] = f"{layout.EXPLORER}#{urlencode(own | _SAMPLES[claim])}"
    return links


def verdicts_by_table(cases: Sequence[Case]) -> dict[str, list[Finding]]:
    """The verdicts that each table's page gives above its rows."""
    found: dict[str, list[Finding]] = {}
    for finding in counted(cases):
        for table in _shown_in(finding["claim"]).tables:
            kept = {key: finding[key] for key in ("model", "task", "verdict", "sentence")}
            found.setdefault(table, []).append(kept)
    return found


def contents(paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Links to these tables and figures by their text, under the question that they answer."""
    found: dict[str, dict[str, str]] = {}
    for file, own in grouped(map(PurePosixPath, paths), lambda path: path.name).items():
        for path in own:
            name = f"{'figure' if file.endswith('.png') else 'table'} {path.stem}"
            text = name if len(own) == 1 else f"{name} ({path.parent.name})"
            found.setdefault(captions.question(path.stem), {})[text] = quote(str(path), safe="/+")
    return found


def figure_link(name: str, model: str) -> str:
    return quote(layout.MODEL_FIGURE.format(name=name, model=model), safe="/+")


def table_link(name: str) -> str:
    return layout.TABLE.format(name=name).replace(".parquet", ".html")
