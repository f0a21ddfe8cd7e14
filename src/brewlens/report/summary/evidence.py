"""Where to see what a finding rests on."""

from typing import Any
from urllib.parse import quote, urlencode

from brewlens.storage import layout

#: A claim's figure and table.
_SHOWN_IN = {
    "solves": (None, "readouts"),
    "probe_beats_text": ("lens_accuracy", "probe_controls"),
    "decodable": ("lens_accuracy", "lens_bands"),
    "brewing": ("lens_accuracy", "lens_onsets"),
    "overprocessing": ("outcome_controls", "lens_onsets"),
    "patching": ("interventions", "patching_flips"),
    "skipping": ("interventions", "skipping_rescue"),
    "reinjection": ("interventions", "reinjection_rescue"),
    "ablation": ("rewrite", "rewrite_ablation"),
    "mlp_ablation": ("rewrite", "rewrite_ablation"),
    "transplant": ("twins", "twin_flips"),
    "handover": ("handover", "handover_summary"),
}
#: The explorer's filters for the samples behind a claim.
_SAMPLES = {"overprocessing": {"outcome": "overprocessed"}, "handover": {"having": "patching"}}


def evidence(finding: dict[str, Any]) -> dict[str, str]:
    """Links from the results folder by their text, for a row of `findings`."""
    claim, own = finding["claim"], {key: finding[key] for key in ("model", "task")}
    figure, table = (None, "base_differences") if claim.endswith("_vs_base") else _SHOWN_IN[claim]
    links = {"table": f"{table_link(table)}#{urlencode(own)}"}
    if figure:
        links = {"figure": figure_link(figure, own["model"])} | links
    if claim in _SAMPLES:
        links["samples"] = f"{layout.EXPLORER}#{urlencode(own | _SAMPLES[claim])}"
    return links


def figure_link(name: str, model: str) -> str:
    return quote(layout.MODEL_FIGURE.format(name=name, model=model), safe="/+")


def table_link(name: str) -> str:
    return layout.TABLE.format(name=name).replace(".parquet", ".html")
