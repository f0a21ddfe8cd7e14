"""The explorer as one HTML file that needs no network."""

import base64
import gzip
import json
from pathlib import Path
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs

from brewlens.figures import theme
from brewlens.outcomes.trajectories import LENSES

_HERE = Path(__file__).parent
_SCRIPTS = ("dom.js", "plot.js", "sample.js", "main.js")


def page(content: dict[str, Any]) -> str:
    """`content` travels as gzipped JSON in base64, which no prompt can break out of."""
    look = {
        "outcome_colours": theme.OUTCOME_COLOURS,
        "lens_colours": theme.LENS_COLOURS,
        "lens_names": LENSES,
    }
    packed = gzip.compress(json.dumps(content | look, separators=(",", ":")).encode(), 6, mtime=0)
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        data=base64.b64encode(packed).decode("ascii"),
        plotly=get_plotlyjs(),
        script="\n".join(map(_asset, _SCRIPTS)),
    )


def _asset(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
