"""The explorer as one HTML file that needs no network."""

from pathlib import Path
from string import Template
from typing import Any

from matplotlib import colormaps
from matplotlib.colors import to_hex
from plotly.offline import get_plotlyjs

from brewlens.figures import theme
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.report import glossary
from brewlens.report.explorer.content import NO_OUTCOME
from brewlens.report.viewer.assets import packed, scripts
from brewlens.storage import layout

_HERE = Path(__file__).parent
_STOPS = [tenth / 10 for tenth in range(11)]
_SCRIPTS = (
    *("dom.js", "terms.js", "plot.js", "lens_plot.js", "verdict.js", "interventions.js"),
    *("sample.js", "counterfactual.js", "beside.js", "list.js", "main.js"),
)


def page(content: dict[str, Any]) -> str:
    unlabelled = any(sample["outcome"] == NO_OUTCOME for sample in content["samples"])
    look = {
        "outcome_colours": theme.OUTCOME_COLOURS | ({NO_OUTCOME: "#DDDDDD"} if unlabelled else {}),
        "lens_colours": theme.LENS_COLOURS,
        "lens_names": LENS_NAMES,
        "effect_colours": [[at, to_hex(colormaps[theme.EFFECTS](at))] for at in _STOPS],
        "glossary": glossary.for_scripts(),
        "file_name": layout.EXPLORER,
    }
    return Template((_HERE / "page.html").read_text(encoding="utf-8")).substitute(
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        data=packed(content | look),
        plotly=get_plotlyjs(),
        script=scripts(_HERE, *_SCRIPTS),
    )
